/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * mpi_ulfm VICTIM [replace]: it dies of SIGKILL or, with TEST_NODE_GOES, with
 * its node. The others shrink, perhaps spawn another, and add up their ranks.
 */
#include <mpi.h>
#include <signal.h>

#include "modes.h"

#if OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>

static void expect_sum(MPI_Comm comm, int own, int wanted)
{
	int sum;

	REQUIRE(!MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm),
		"cannot add");
	expect_equal("the sum", sum, wanted);
}

/* Returns the communicator of those that are left. */
static MPI_Comm outlive(MPI_Comm comm, int victim)
{
	int rank, size, error;
	MPI_Comm survivors;

	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	MPI_Error_class(MPI_Recv(&error, 1, MPI_INT, victim, 0, comm,
				 MPI_STATUS_IGNORE),
			&error);
	expect_equal("the error", error, MPIX_ERR_PROC_FAILED);
	REQUIRE(!MPIX_Comm_shrink(comm, &survivors), "cannot shrink");
	expect_sum(survivors, rank, size * (size - 1) / 2 - victim);
	return survivors;
}

static void merge(MPI_Comm both, bool is_new, int wanted_size)
{
	MPI_Comm whole;
	int rank, size;

	REQUIRE(!MPI_Intercomm_merge(both, is_new, &whole), "cannot merge");
	MPI_Comm_rank(whole, &rank);
	MPI_Comm_size(whole, &size);
	expect_equal("the size", size, wanted_size);
	expect_sum(whole, rank, size * (size - 1) / 2);
	if (is_new)
		printf("the replacement is on %s\n", host_name());
	if (getenv("TEST_REPLACEMENT_DIES")) {
		MPI_Comm_set_errhandler(whole, MPI_ERRORS_RETURN);
		MPI_Barrier(whole);
		if (is_new && !strcmp(getenv("TEST_REPLACEMENT_DIES"), "abort"))
			MPI_Abort(MPI_COMM_WORLD, -1);
		if (is_new)
			raise(SIGKILL);
		outlive(whole, size - 1);
		return;
	}
	MPI_Comm_free(&whole);
	MPI_Comm_disconnect(&both);
}

static void replace(MPI_Comm survivors, char *program, int size)
{
	char text[16], *argv[] = { text, NULL };
	MPI_Comm both;

	snprintf(text, sizeof(text), "%d", size);
	REQUIRE(!MPI_Comm_spawn(program, argv, 1, MPI_INFO_NULL, 0, survivors,
				&both, MPI_ERRCODES_IGNORE),
		"cannot spawn");
	merge(both, false, size);
}

int main(int argc, char **argv)
{
	int rank, size, victim;
	MPI_Comm survivors, parent;

	REQUIRE(argc > 1, "usage: mpi_ulfm VICTIM [replace]");
	/* Open MPI may write to a dead rank's socket. */
	signal(SIGPIPE, SIG_IGN);
	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&parent);
	if (parent != MPI_COMM_NULL) {
		merge(parent, true, (int) number(argv[1]));
		return MPI_Finalize();
	}

	victim = (int) number(argv[1]);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	if (getenv("TEST_NODE_GOES"))
		counter_raise("ready");
	else if (rank == victim)
		raise(SIGKILL);
	if (rank == victim)
		counter_await("never", 1);

	survivors = outlive(MPI_COMM_WORLD, victim);
	if (argc > 2)
		replace(survivors, argv[0], size);
	MPI_Comm_free(&survivors);
	MPI_Finalize();
	return pass((uint32_t) rank);
}
#else
int main(void)
{
	fail("this MPI has no ULFM");
}
#endif
