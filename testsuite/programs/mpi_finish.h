/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MPI_Finalize, for programs that are also built with MPICH. */
#ifndef PMIX_FAB_MPI_FINISH_H
#define PMIX_FAB_MPI_FINISH_H

#include <limits.h>
#include <mpi.h>

#include "program.h"

/*
 * Over UCX's TCP transport, MPICH can hang in MPI_Finalize under any launcher.
 * It waits for each peer to answer a flush, which a peer that is done with its
 * own no longer does. That cannot happen if every connection is open, and all
 * ranks have stopped polling before the first one flushes.
 */
static inline void quiesce(const char *shared_dir)
{
	uint64_t id = now_ns();
	char counter[PATH_MAX];
	int rank, size, got;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int gap = 1; gap < size; gap++)
		MPI_Sendrecv(&rank, 1, MPI_INT, (rank + gap) % size, 0, &got, 1,
			     MPI_INT, (rank + size - gap) % size, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Bcast(&id, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
	snprintf(counter, sizeof(counter), "%s/%ju", shared_dir,
		 (uintmax_t) id);
	counter_raise(counter);
	counter_await(counter, (uint32_t) size);
}

static inline void mpi_finish(void)
{
#ifdef MPICH
	const char *shared_dir = getenv("TEST_FINISH_DIR");

	if (shared_dir)
		quiesce(shared_dir);
#endif
	MPI_Finalize();
}

#endif
