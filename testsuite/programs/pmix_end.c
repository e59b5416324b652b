/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_end RANK abort CODE TEXT | exit CODE | finalize CODE | kill: after one
 * fence, RANK ends badly. The others wait for ever, outside PMIx, so the step
 * ends only if the plugin ends it.
 *
 * With "fence" at the end, they enter another instead, which must fail, and
 * exit. With "hold", they wait for the file "go", and ignore how that fence
 * ends.
 */
#include <signal.h>

#include "client.h"

static void end_badly(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[0], "abort"))
		PMIx_Abort((int) number(argv[1]), argv[2], NULL, 0);
	else if (argc == 2 && !strcmp(argv[0], "exit"))
		_exit((int) number(argv[1]));
	else if (argc == 2 && !strcmp(argv[0], "finalize"))
		_exit(PMIx_Finalize(NULL, 0) ? 2 : (int) number(argv[1]));
	else if (argc == 1 && !strcmp(argv[0], "kill"))
		raise(SIGKILL);
	else
		fail("unknown way to end");
}

int main(int argc, char **argv)
{
	bool fence = !strcmp(argv[argc - 1], "fence");

	REQUIRE(argc >= 3, "usage: pmix_end RANK HOW...");
	client_init();
	fence_all(false);
	if (me.rank == number(argv[1]))
		end_badly(argc - 2 - fence, argv + 2);
	if (fence)
		_exit(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS);
	if (!strcmp(argv[2], "hold")) {
		counter_raise("ready");
		counter_await("go", 1);
		PMIx_Fence(NULL, 0, NULL, 0);
	}
	for (;;)
		pause();
}
