/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_stuck WAY: each rank says that it is ready, and the job is then stuck
 * until the file "go" is there.
 */
#include <sys/prctl.h>

#include "services.h"

__attribute__((noinline)) static void dawdle(void)
{
	counter_await("go", 1);
}

static void be_late(void)
{
	if (me.rank == 1)
		dawdle();
	fence_all(false);
}

/* The last rank is alone on its node. */
static void be_late_for_some(void)
{
	pmix_proc_t some[] = { proc_of(0), proc_of(job_size - 1) };

	if (me.rank)
		dawdle();
	if (!me.rank || me.rank == job_size - 1)
		CHECK(PMIx_Fence(some, COUNT(some), NULL, 0));
}

static void look_up(void)
{
	pmix_pdata_t found;

	if (me.rank) {
		CHECK(lookup("the\033[2Jname", PMIX_RANGE_SESSION, 80, &found));
		return;
	}
	dawdle();
	CHECK(publish("the\033[2Jname", "here", PMIX_RANGE_SESSION,
		      PMIX_PERSIST_SESSION));
}

static void hide(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	counter_raise("hidden");
	dawdle();
}

static void spin(void)
{
	for (uint64_t until = now_ns() + 60000000000;
	     !me.rank && access("go", F_OK) && now_ns() < until;)
		continue;
	dawdle();
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "late", be_late },   { "some", be_late_for_some },
		{ "lookup", look_up }, { "hide", hide },
		{ "spin", spin },      { 0 },
	};

	client_init();
	fence_all(false);
	counter_raise("ready");
	run_modes(modes, argv + 1);
	return client_finish();
}
