/* SPDX-License-Identifier: GPL-2.0-or-later */
/* In recovery: the nodes that the step goes on without, and how it then ends.
 */
#ifndef PMIX_FAB_HEAD_LOSSES_H
#define PMIX_FAB_HEAD_LOSSES_H

#include "head/view.h"

/* Serves CALL_ALL_DEAD. */
struct losses *losses_create(struct view *view);
void losses_destroy(struct losses *losses);

/* Its ranks are dead from now on, whatever is true of it. */
void losses_ban(struct losses *losses, uint32_t node, const char *why);

/* That node's slurmstepd lives, and so will tell srun of its tasks' end. */
void losses_stepd_lives(struct losses *losses, uint32_t node);

/* Says what is still to be said, unless no rank has initialised yet. */
void losses_flush(struct losses *losses);

/* The step has been ended, and other jobs must not wait for its ranks. */
void losses_bury_rest(struct losses *losses);

/* For srun_bye(), once the nodes have ended: the survivors' own outcome. */
int losses_exit_code(const struct losses *losses);

#endif
