/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's side of pmix-fab-exec: whether a spawned step's programs run. */
#ifndef PMIX_FAB_TASKS_SPAWNED_EXECS_H
#define PMIX_FAB_TASKS_SPAWNED_EXECS_H

#include "tasks/exits.h"

struct execs;

/* `settled` follows a rank's start, with NULL, or its failure to, with why. */
struct execs *execs_create(struct node *node,
			   void (*settled)(void *arg, const char *problem),
			   void *arg);

/* Takes over the task's HOOK_FD_EXEC. */
void execs_watch(struct execs *execs, const struct rank *rank, int socket);

/* `variables` are what its hook is about to get, which the plan cannot change.
 */
void execs_order(struct execs *execs, const struct rank *rank,
		 const struct writer *variables);

void execs_task_exited(struct execs *execs, const struct rank *rank,
		       struct rank_end end);

bool execs_has_started(const struct execs *execs, const struct rank *rank);

#endif
