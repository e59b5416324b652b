/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * mpi_sessions: make communicators without MPI_Init, of the world and of half
 * of it. Open MPI 5.0 miscounts any launcher's process sets, so pmix_apps
 * checks those.
 */
#include <mpi.h>

#include "modes.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void work_in(MPI_Group group, const char *tag)
{
	int rank, size, sum;
	MPI_Comm comm;

	MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL,
				   MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
	expect_equal("the sum", sum, size * (size - 1) / 2);
	MPI_Comm_free(&comm);
}

int main(void)
{
	MPI_Group world, half;
	MPI_Session session;
	int rank, size;

	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
	REQUIRE(MPI_Group_from_session_pset(session, "mpi://INVALID", &world),
		"a set that does not exist was found");
	MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
	MPI_Group_rank(world, &rank);
	MPI_Group_size(world, &size);
	REQUIRE(size > 1, "this rank is a job of its own");
	work_in(world, "world");
	MPI_Group_range_incl(world, 1, (int[][3]){ { rank % 2, size - 1, 2 } },
			     &half);
	work_in(half, rank % 2 ? "odd" : "even");
	MPI_Group_free(&half);
	MPI_Group_free(&world);
	MPI_Session_finalize(&session);
	return pass((uint32_t) rank);
}
#else
int main(void)
{
	fail("this MPI has no sessions");
}
#endif
