/* SPDX-License-Identifier: GPL-2.0-or-later */
/* In recovery: the nodes that the step goes on without, and how it then ends.
 */
#ifndef PMIX_FAB_RECOVERY_LOST_NODES_H
#define PMIX_FAB_RECOVERY_LOST_NODES_H

#include "step/head_view.h"

/* Serves CALL_ALL_DEAD. */
struct lost_nodes *lost_nodes_create(struct view *view);
void lost_nodes_destroy(struct lost_nodes *lost_nodes);

/* Its ranks are dead from now on, whatever is true of it. */
void lost_nodes_ban(struct lost_nodes *lost_nodes, uint32_t node,
		    const char *why);

/* That node's slurmstepd lives, and so will tell srun of its tasks' end. */
void lost_nodes_stepd_lives(struct lost_nodes *lost_nodes, uint32_t node);

/* Says what is still to be said, unless no rank has initialised yet. */
void lost_nodes_flush(struct lost_nodes *lost_nodes);

/* The step has been ended, and other jobs must not wait for its ranks. */
void lost_nodes_mark_rest_dead(struct lost_nodes *lost_nodes);

/* For srun_bye(), once the nodes have ended: the survivors' own outcome. */
int lost_nodes_exit_code(const struct lost_nodes *lost_nodes);

#endif
