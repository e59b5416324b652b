/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_rewrite BYTES ROUNDS: each rank puts one key again and again, and reads
 * the next rank's in between, with no fence to keep the two apart.
 */
#include "client.h"

#define READS_PER_ROUND 5

int main(int argc, char **argv)
{
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT };

	REQUIRE(argc == 3, "usage: pmix_rewrite BYTES ROUNDS");
	client_init();
	value.data.bo.size = number(argv[1]);
	value.data.bo.bytes = allocate(value.data.bo.size, 1);
	for (uint32_t round = 0; round < number(argv[2]); round++) {
		memset(value.data.bo.bytes, (int) round, value.data.bo.size);
		CHECK(PMIx_Put(PMIX_GLOBAL, "test.0", &value));
		CHECK(PMIx_Commit());
		if (!round)
			fence_all(true);
		for (int i = 0; i < READS_PER_ROUND; i++) {
			pmix_value_t *read =
				get_value((me.rank + 1) % job_size, "test.0",
					  PMIX_BYTE_OBJECT, NULL);
			const char *bytes = read->data.bo.bytes;

			REQUIRE(read->data.bo.size == value.data.bo.size &&
					!memcmp(bytes, bytes + 1,
						value.data.bo.size - 1),
				"a value is a mix of two rounds");
			PMIX_VALUE_RELEASE(read);
		}
	}
	free(value.data.bo.bytes);
	fence_all(false);
	return client_finish();
}
