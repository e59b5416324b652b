/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_collect RANK...: in a fence, only those ranks ask to collect data. */
#include "client.h"

int main(int argc, char **argv)
{
	bool collects = false;

	client_init();
	for (int i = 1; i < argc; i++)
		collects |= me.rank == number(argv[i]);
	for (uint32_t round = 0; round < 3; round++) {
		put_payload(round, 100);
		fence_all(collects);
		for (uint32_t rank = 0; rank < job_size; rank++)
			expect_payload(rank, round, 100, true);
	}
	return client_finish();
}
