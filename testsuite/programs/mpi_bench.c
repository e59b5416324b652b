/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * mpi_bench SIZE [all|spawn]: the benchmark's MPI job. It checks the size, and
 * one sum or with "all" what each rank sends to each. With "spawn" it times
 * one.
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

static void time_spawn(char *self, int rank)
{
	char *argv[] = { (char *) "2", NULL };
	uint64_t start = now_ns();
	MPI_Comm children;

	if (!rank) {
		MPI_Comm_spawn(self, argv, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF,
			       &children, MPI_ERRCODES_IGNORE);
		printf("milliseconds %.1f\n",
		       (double) (now_ns() - start) / 1e6);
		MPI_Comm_disconnect(&children);
	}
}

int main(int argc, char **argv)
{
	int rank, size, sum;
	MPI_Comm parent;

	REQUIRE(argc == 2 || argc == 3, "usage: mpi_bench SIZE [all|spawn]");
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	REQUIRE((uint32_t) size == number(argv[1]), "the size is %d", size);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	REQUIRE(sum == size * (size - 1) / 2, "the sum is %d", sum);
	MPI_Comm_get_parent(&parent);
	if (parent != MPI_COMM_NULL) {
		MPI_Comm_disconnect(&parent);
		return MPI_Finalize();
	}
	if (argc == 3 && !strcmp(argv[2], "spawn"))
		time_spawn(argv[0], rank);
	else if (argc == 3)
		send_all_to_all(rank, size);
	mpi_finish();
	return pass((uint32_t) rank);
}
