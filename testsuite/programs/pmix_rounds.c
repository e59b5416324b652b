/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_rounds NUMBER [collect]: exchange values that depend on NUMBER under
 * keys that count from 0, as NVSHMEM's bootstrap does in each program.
 */
#include "client.h"

#define ROUNDS 3

int main(int argc, char **argv)
{
	pmix_key_t key;

	REQUIRE(argc > 1, "usage: pmix_rounds NUMBER [collect]");
	client_init();
	for (uint32_t round = 0; round < ROUNDS; round++) {
		snprintf(key, sizeof(key), "BOOTSTRAP-ALLGATHER-%04x", round);
		put_number(key, (uint64_t) number(argv[1]) + me.rank);
		fence_all(argc > 2);
		for (uint32_t rank = 0; rank < job_size; rank++)
			expect_number(rank, key, PMIX_UINT64,
				      (uint64_t) number(argv[1]) + rank);
	}
	fence_all(false);
	return client_finish();
}
