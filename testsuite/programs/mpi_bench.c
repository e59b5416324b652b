/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * mpi_bench SIZE [all]: the benchmark's MPI job. It checks the size, and one
 * sum or with "all" what each rank sends to each.
 */
#include "mpi_finish.h"

static void send_all_to_all(int rank, int size)
{
	int *values = allocate((size_t) size, sizeof(*values));

	/* An MPI_Alltoall of so little would use only a few connections. */
	for (int gap = 1; gap < size; gap++) {
		int from = (rank + size - gap) % size;

		MPI_Sendrecv(&rank, 1, MPI_INT, (rank + gap) % size, 0,
			     &values[from], 1, MPI_INT, from, 0, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
		REQUIRE(values[from] == from, "rank %d sent %d", from,
			values[from]);
	}
	free(values);
}

int main(int argc, char **argv)
{
	int rank, size, sum;

	REQUIRE(argc == 2 || argc == 3, "usage: mpi_bench SIZE [all]");
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	REQUIRE((uint32_t) size == number(argv[1]), "the size is %d", size);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	REQUIRE(sum == size * (size - 1) / 2, "the sum is %d", sum);
	if (argc == 3)
		send_all_to_all(rank, size);
	mpi_finish();
	return pass((uint32_t) rank);
}
