/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_hold [RANK]: after one fence, each rank adds a byte to the file "ready".
 * RANK, or else every rank, then waits until the file "go" is not empty, while
 * the others wait for it in a second fence. That gives a test time to do harm.
 */
#include "client.h"

#define BYTES 100

int main(int argc, char **argv)
{
	client_init();
	fence_all(false);
	put_payload(0, BYTES);
	counter_raise("ready");
	if (argc < 2 || number(argv[1]) == me.rank)
		counter_await("go", 1);
	fence_all(true);
	for (uint32_t rank = 0; rank < job_size; rank++)
		expect_payload(rank, 0, BYTES, true);
	return client_finish();
}
