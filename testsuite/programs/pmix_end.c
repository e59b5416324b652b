/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_end RANK abort CODE TEXT | RANK exit CODE | RANK kill: after one fence,
 * RANK ends badly. The others wait for ever, outside PMIx, so the step ends
 * only if the plugin ends it.
 */
#include <signal.h>

#include "client.h"

static void end_badly(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[0], "abort"))
		PMIx_Abort((int) number(argv[1]), argv[2], NULL, 0);
	else if (argc == 2 && !strcmp(argv[0], "exit"))
		_exit((int) number(argv[1]));
	else if (argc == 1 && !strcmp(argv[0], "kill"))
		raise(SIGKILL);
	else
		fail("unknown way to end");
}

int main(int argc, char **argv)
{
	REQUIRE(argc >= 3, "usage: pmix_end RANK HOW...");
	client_init();
	fence_all(false);
	if (me.rank == number(argv[1]))
		end_badly(argc - 2, argv + 2);
	for (;;)
		pause();
}
