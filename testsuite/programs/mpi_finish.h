/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MPI_Finalize, for programs that are also built with MPICH. */
#ifndef PMIX_FAB_MPI_FINISH_H
#define PMIX_FAB_MPI_FINISH_H

#include <mpi.h>

/*
 * Over UCX's TCP transport, MPICH can hang in MPI_Finalize under any launcher:
 * it waits for a half-open connection to a rank that has stopped polling. So
 * use every connection first.
 */
static inline void mpi_finish(void)
{
#ifdef MPICH
	int rank, size, got;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int gap = 1; gap < size; gap++)
		MPI_Sendrecv(&rank, 1, MPI_INT, (rank + gap) % size, 0, &got, 1,
			     MPI_INT, (rank + size - gap) % size, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(MPI_COMM_WORLD);
#endif
	MPI_Finalize();
}

#endif
