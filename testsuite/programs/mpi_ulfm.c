/* SPDX-License-Identifier: GPL-2.0-or-later */
/* mpi_ulfm VICTIM: it dies of SIGKILL; the others shrink and add up their
 * ranks. */
#include <mpi.h>
#include <signal.h>

#include "modes.h"

#if OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>

int main(int argc, char **argv)
{
	int rank, size, victim, sum;
	MPI_Comm survivors;

	REQUIRE(argc == 2, "usage: mpi_ulfm VICTIM");
	victim = (int) number(argv[1]);
	MPI_Init(&argc, &argv);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == victim)
		raise(SIGKILL);

	MPI_Error_class(MPI_Recv(&sum, 1, MPI_INT, victim, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE),
			&sum);
	expect_equal("the error", sum, MPIX_ERR_PROC_FAILED);
	REQUIRE(!MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors), "cannot shrink");
	REQUIRE(!MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, survivors),
		"cannot add");
	expect_equal("the sum", sum, size * (size - 1) / 2 - victim);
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
