/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_pairs: each even rank waits in a fence for the next rank, which comes
 * late and exits at once. The pairs are staggered, so that one of them falls
 * between any two of the agent's periodic checks.
 */
#include "client.h"

#define LATE_MS 900
#define STAGGER_MS 50
#define STAY_MS 500

int main(void)
{
	pmix_proc_t pair[2];

	client_init();
	pair[0] = proc_of(me.rank & ~1U);
	pair[1] = proc_of(me.rank | 1U);
	fence_all(false);

	if (me.rank == pair[1].rank)
		sleep_ms(LATE_MS + me.rank / 2 * STAGGER_MS);
	CHECK(PMIx_Fence(pair, 2, NULL, 0));
	if (me.rank == pair[0].rank)
		sleep_ms(STAY_MS);
	return client_finish();
}
