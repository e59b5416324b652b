/* SPDX-License-Identifier: GPL-2.0-or-later */
/* mpi_abort RANK CODE: RANK calls MPI_Abort, while the others wait for ever. */
#include <mpi.h>

#include "program.h"

int main(int argc, char **argv)
{
	int rank;

	REQUIRE(argc == 3, "usage: mpi_abort RANK CODE");
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Barrier(MPI_COMM_WORLD);
	if ((uint32_t) rank == number(argv[1]))
		MPI_Abort(MPI_COMM_WORLD, (int) number(argv[2]));
	for (;;)
		pause();
}
