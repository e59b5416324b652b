/* SPDX-License-Identifier: GPL-2.0-or-later */
/* mpi_bench SIZE: the benchmark's MPI program: init, one allreduce, finalize.
 */
#include <mpi.h>

#include "mpi_finish.h"
#include "program.h"

int main(int argc, char **argv)
{
	int rank, size, sum;

	REQUIRE(argc == 2, "usage: mpi_bench SIZE");
	size = (int) number(argv[1]);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	REQUIRE(sum == size * (size - 1) / 2, "the sum is %d", sum);
	mpi_finish();
	return pass((uint32_t) rank);
}
