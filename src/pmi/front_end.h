/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PMI-1 and PMI-2 server, between the programs' sockets and the node. */
#ifndef PMIX_FAB_PMI_FRONT_END_H
#define PMIX_FAB_PMI_FRONT_END_H

#include "job/spawn_plan.h"
#include "node/node.h"

struct pmi_front;

/* Takes over `listener`. `plan` is NULL unless the step was spawned. */
struct pmi_front *pmi_front_create(struct node *node, int listener,
				   const struct spawn_plan *plan);

/* Adds variables, as a hook's answer has them. `front` is NULL without PMI. */
void pmi_front_put_environment(const struct pmi_front *front,
			       const struct rank *rank, struct writer *out);

/* Read what the rank's program has said, as it may have exited. */
void pmi_front_drain(struct pmi_front *front, const struct rank *rank);

/* In recovery: barriers go on without it. */
void pmi_front_excuse(struct pmi_front *front, const struct rank *rank);

/* Handles MESSAGE_RUN_ALONE. */
void pmi_front_run_alone(struct pmi_front *front, bool for_good);

#endif
