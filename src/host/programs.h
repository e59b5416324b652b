/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The programs that are connected as ranks, and how far an Open MPI among them
 * has come. It tells us nothing of that, but has two fences of the whole job as
 * it starts, and one more as it finalises.
 */
#ifndef PMIX_FAB_HOST_PROGRAMS_H
#define PMIX_FAB_HOST_PROGRAMS_H

#include "node/node.h"

struct programs;

struct programs *programs_create(struct node *node);

/* A descendant descends from the rank's program, which then waits for it. */
void programs_add(struct programs *programs, uint32_t connection,
		  struct rank *rank, bool is_descendant);

void programs_note_commit(struct programs *programs, uint32_t connection,
			  const struct blob *local, const struct blob *remote);

/* Both are for fences of the whole job. */
void programs_enter_fence(struct programs *programs, uint32_t connection);
void programs_leave_fence(struct programs *programs, uint32_t connection,
			  enum status status);

#endif
