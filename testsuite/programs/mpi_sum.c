/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * mpi_sum: check that the ranks form one job with Slurm's layout, that they can
 * add up their numbers, and that each can reach every other.
 */
#include <mpi.h>

#include "program.h"

static void check_sum(int rank, int size)
{
	int sum;

	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	REQUIRE(sum == size * (size - 1) / 2, "the sum is %d", sum);
}

static void check_all_pairs(int rank, int size)
{
	int *values = allocate((size_t) size, sizeof(*values));

	for (int peer = 0; peer < size; peer++)
		values[peer] = rank * size + peer;
	MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, values, 1, MPI_INT,
		     MPI_COMM_WORLD);
	for (int peer = 0; peer < size; peer++)
		REQUIRE(values[peer] == peer * size + rank, "rank %d sent %d",
			peer, values[peer]);
	free(values);
}

static void check_local_rank(void)
{
	MPI_Comm node;
	int local;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0,
			    MPI_INFO_NULL, &node);
	MPI_Comm_rank(node, &local);
	REQUIRE((uint32_t) local == env_number("SLURM_LOCALID"),
		"the local rank is %d", local);
	MPI_Comm_free(&node);
}

int main(int argc, char **argv)
{
	int rank, size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	REQUIRE((uint32_t) rank == env_number("SLURM_PROCID") &&
			(uint32_t) size == env_number("SLURM_STEP_NUM_TASKS"),
		"MPI makes this rank %d of %d", rank, size);

	check_sum(rank, size);
	check_all_pairs(rank, size);
	check_local_rank();
	MPI_Finalize();
	return pass((uint32_t) rank);
}
