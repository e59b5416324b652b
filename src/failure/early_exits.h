/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A rank that exits without initialising is no fault, unless others wait for
 * it. A collective that names it can never have completed, so it is enough to
 * know of each such rank and of each process set that was ever slow, in either
 * order.
 */
#ifndef PMIX_FAB_FAILURE_EARLY_EXITS_H
#define PMIX_FAB_FAILURE_EARLY_EXITS_H

#include "failure/step_end.h"

struct early_exits *early_exits_create(struct view *view,
				       struct step_end *step_end);
void early_exits_destroy(struct early_exits *early_exits);

/* These two report such a wait, if they find one. `flags` are exit_flags. */
void early_exits_note_exit(struct early_exits *early_exits, uint32_t rank,
			   unsigned flags);
void early_exits_check(struct early_exits *early_exits,
		       const struct proc_set *proc_set);

/* PMI programs could not form a job, as the task of `rank` had exited. */
void early_exits_forming_failed(struct early_exits *early_exits, uint32_t rank);

/* Takes over `process set`, unless it is known. */
void early_exits_remember(struct early_exits *early_exits,
			  struct proc_set *proc_set);

/* Its collective was cancelled, so nobody waits any more. */
void early_exits_forget(struct early_exits *early_exits,
			const struct proc_set *proc_set);

#endif
