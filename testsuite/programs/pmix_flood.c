/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_flood MIB: rank 0 commits that much, a MiB at a time and whatever the
 * server says to it. Then all fence.
 */
#include "client.h"

#define MIB (1U << 20)

int main(int argc, char **argv)
{
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT };
	pmix_key_t key;

	REQUIRE(argc == 2, "usage: pmix_flood MIB");
	client_init();
	value.data.bo.bytes = payload_of(me.rank, 0, MIB);
	value.data.bo.size = MIB;
	for (uint32_t i = 0; !me.rank && i < number(argv[1]); i++) {
		snprintf(key, sizeof(key), "test.%u", i);
		CHECK(PMIx_Put(PMIX_GLOBAL, key, &value));
		if (i % 16 == 15 && PMIx_Commit() != PMIX_SUCCESS)
			break;
	}
	free(value.data.bo.bytes);
	fence_all(false);
	return client_finish();
}
