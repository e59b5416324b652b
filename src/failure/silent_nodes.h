/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Nodes that are off the network, which matters only once they are needed. */
#ifndef PMIX_FAB_FAILURE_SILENT_NODES_H
#define PMIX_FAB_FAILURE_SILENT_NODES_H

#include "failure/step_end.h"

struct silent_nodes *silent_nodes_create(struct view *view,
					 struct step_end *step_end);
void silent_nodes_destroy(struct silent_nodes *silent_nodes);

/* It is lost if it leaves what was just sent to it unanswered for `limit`. */
void silent_nodes_watch(struct silent_nodes *silent_nodes, uint32_t node,
			usec_t limit);

#endif
