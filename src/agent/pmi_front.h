/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PMI-1 and PMI-2 server, between the tasks' sockets and the node. */
#ifndef PMIX_FAB_AGENT_PMI_FRONT_H
#define PMIX_FAB_AGENT_PMI_FRONT_H

#include "common/spawn_plan.h"
#include "node/node.h"

struct pmi_front;

/* `plan` is NULL unless the step was spawned. */
struct pmi_front *pmi_front_create(struct node *node,
				   const struct spawn_plan *plan);

/* Takes over our end of the task's PMI_FD. */
void pmi_front_attach(struct pmi_front *front, struct rank *rank, int fd);

/* The task has exited; this reads what it said last. */
void pmi_front_detach(struct pmi_front *front, struct rank *rank);

/* In recovery: barriers go on without it. */
void pmi_front_excuse(struct pmi_front *front, const struct rank *rank);

#endif
