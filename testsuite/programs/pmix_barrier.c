/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_barrier collect|empty: check that no rank leaves a fence before the last
 * has entered it. Each rank in turn is the late one.
 */
#include "client.h"

#define LATE_MS 40

int main(int argc, char **argv)
{
	uint64_t entered = 0;
	uint64_t *left;

	REQUIRE(argc == 2, "usage: pmix_barrier collect|empty");
	client_init();
	left = allocate(job_size, sizeof(*left));

	for (uint32_t late = 0; late < job_size; late++) {
		if (late == me.rank) {
			sleep_ms(LATE_MS);
			entered = now_ns();
		}
		fence_all(!strcmp(argv[1], "collect"));
		left[late] = now_ns();
	}

	put_number("test.entered", entered);
	fence_all(true);
	for (uint32_t late = 0; late < job_size; late++)
		REQUIRE(left[late] >
				get_number(late, "test.entered", PMIX_UINT64),
			"left a fence before rank %u had entered it", late);
	free(left);
	return client_finish();
}
