/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_scan KEY ROUNDS [changing]: in each round, each rank puts KEY.ROUND, and
 * after a fence reads it of all in turn. With "changing" it also puts one key
 * anew each time, and reads both of two more ranks in each round.
 */
#include "client.h"

static void put(const char *key, uint32_t round)
{
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT,
			       .data.bo = { payload_of(me.rank, round, 1000),
					    1000 } };

	CHECK(PMIx_Put(PMIX_GLOBAL, key, &value));
	free(value.data.bo.bytes);
}

static void expect(pmix_rank_t rank, const char *key, uint32_t round)
{
	pmix_value_t *value = get_value(rank, key, PMIX_BYTE_OBJECT, NULL);
	char *want = payload_of(rank, round, 1000);

	REQUIRE(!memcmp(value->data.bo.bytes, want, 1000),
		"%s of rank %u is not that of round %u", key, rank, round);
	PMIX_VALUE_RELEASE(value);
	free(want);
}

int main(int argc, char **argv)
{
	uint32_t rounds;
	pmix_key_t key;

	REQUIRE(argc > 2, "usage: pmix_scan KEY ROUNDS [changing]");
	rounds = number(argv[2]);
	client_init();
	for (uint32_t round = 0; round < rounds; round++) {
		snprintf(key, sizeof(key), "%s.%u", argv[1], round);
		put(key, round);
		if (argc > 3)
			put("changing", round);
		CHECK(PMIx_Commit());
		fence_all(true);
		/* Two ranks in a row look like the start of a scan. */
		for (uint32_t i = 0; i < (argc > 3 ? 2 : job_size); i++) {
			pmix_rank_t rank =
				(me.rank + 1 + 2 * round + i) % job_size;

			expect(rank, key, round);
			if (argc > 3)
				expect(rank, "changing", round);
		}
		fence_all(false);
	}
	return client_finish();
}
