/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * mpi_act [[RANK:]ACTION[=VALUE]]...: after MPI_Init, each rank does in turn
 * the actions that name it or no rank. Then it finalises, unless it has.
 */
#include <signal.h>

#include "mpi_finish.h"

static int rank, size;
static char saved[32];
static unsigned saving_seconds;

static void save(void)
{
	close(open(saved, O_CREAT | O_WRONLY, 0600));
}

static void save_slowly(int signal)
{
	for (unsigned left = saving_seconds; left;)
		left = sleep(left);
	save();
	_exit(0);
}

static void finalise(void)
{
	int done;

	MPI_Finalized(&done);
	if (!done)
		mpi_finish();
}

static void act(const char *name, const char *value)
{
	if (!strcmp(name, "size")) {
		printf("%d of %d\n", rank, size);
		fflush(stdout);
	} else if (!strcmp(name, "barrier")) {
		MPI_Barrier(MPI_COMM_WORLD);
	} else if (!strcmp(name, "finalize")) {
		finalise();
	} else if (!strcmp(name, "ready")) {
		counter_raise("ready");
	} else if (!strcmp(name, "await")) {
		counter_await(value, 1);
	} else if (!strcmp(name, "sleep")) {
		sleep(number(value));
	} else if (!strcmp(name, "hang")) {
		for (;;)
			pause();
	} else if (!strcmp(name, "save")) {
		save();
	} else if (!strcmp(name, "save-on-term")) {
		saving_seconds = number(value);
		signal(SIGTERM, save_slowly);
	} else if (!strcmp(name, "ignore-term")) {
		signal(SIGTERM, SIG_IGN);
	} else if (!strcmp(name, "system")) {
		/* NOLINTNEXTLINE(cert-env33-c): as users do */
		REQUIRE(!system(value), "%s failed", value);
	} else if (!strcmp(name, "exit")) {
		exit((int) number(value));
	} else if (!strcmp(name, "abort")) {
		MPI_Abort(MPI_COMM_WORLD, (int) number(value));
	} else if (!strcmp(name, "crash")) {
		signal(SIGSEGV, SIG_DFL);
		raise(SIGSEGV);
	} else {
		fail("unknown action %s", name);
	}
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	snprintf(saved, sizeof(saved), "saved.%d", rank);

	for (int i = 1; i < argc; i++) {
		char *value, *name;
		long who = strtol(argv[i], &value, 10);
		bool mine = *value != ':' || who == rank;

		value += *value == ':';
		name = strsep(&value, "=");
		if (mine)
			act(name, value ? value : "");
	}
	finalise();
	return 0;
}
