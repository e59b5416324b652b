/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rank 1 waits in another MPI_Recv than the others, until rank 0 may go on. */
#include "mpi_finish.h"

int main(int argc, char **argv)
{
	int rank, size, value = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	counter_raise("ready");
	if (!rank) {
		counter_await("go", 1);
		for (int to = 1; to < size; to++)
			MPI_Send(&to, 1, MPI_INT, to, 0, MPI_COMM_WORLD);
	} else if (rank == 1) {
		MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
		REQUIRE(value == 1, "it got %d", value);
	} else {
		MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
		REQUIRE(value > 1, "it got only %d", value);
	}
	mpi_finish();
	return pass((uint32_t) rank);
}
