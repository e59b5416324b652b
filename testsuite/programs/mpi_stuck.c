/* SPDX-License-Identifier: GPL-2.0-or-later */
/* mpi_stuck: all wait in a barrier for rank 1, until the file "go" is there. */
#include "mpi_finish.h"

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	counter_raise("ready");
	for (int i = 0; rank == 1 && i < 90 && access("go", F_OK); i++)
		sleep(1);
	MPI_Barrier(MPI_COMM_WORLD);
	mpi_finish();
	return pass((uint32_t) rank);
}
