/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_idle MILLISECONDS: rank 0 fetches a value from each rank of the other
 * nodes, after such a pause each time. It prints how many microseconds each
 * fetch took. No other rank is in a collective meanwhile.
 */
#include "services.h"

int main(int argc, char **argv)
{
	REQUIRE(argc == 2, "usage: pmix_idle MILLISECONDS");
	client_init();
	put_payload(0, 100);
	fence_all(false);

	for (uint32_t rank = 1; !me.rank && rank < job_size; rank++) {
		uint64_t start;

		if (shares_node(rank))
			continue;
		/* So that the pause does not keep step with a peer's polling.
		 */
		sleep_ms(number(argv[1]) + 37 * rank % 200);
		start = now_ns();
		expect_payload(rank, 0, 100, false);
		printf("fetch %ju\n", (uintmax_t) (now_ns() - start) / 1000);
	}
	if (!me.rank)
		counter_raise("fetched");
	counter_await("fetched", 1);
	return client_finish();
}
