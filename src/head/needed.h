/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A rank that exits without initialising is no fault, unless others wait for
 * it. A collective that names it can never have completed, so it is enough to
 * know of each such rank and of each party that was ever slow, in either order.
 */
#ifndef PMIX_FAB_HEAD_NEEDED_H
#define PMIX_FAB_HEAD_NEEDED_H

#include "head/verdict.h"

struct needed *needed_create(struct view *view, struct verdict *verdict);
void needed_destroy(struct needed *needed);

/* These two report such a wait, if they find one. `flags` are exit_flags. */
void needed_note_exit(struct needed *needed, uint32_t rank, unsigned flags);
void needed_check(struct needed *needed, const struct party *party);

/* PMI programs could not form a job, as the task of `rank` had exited. */
void needed_muster_failed(struct needed *needed, uint32_t rank);

/* Takes over `party`, unless it is known. */
void needed_remember(struct needed *needed, struct party *party);

/* Its collective was cancelled, so nobody waits any more. */
void needed_forget(struct needed *needed, const struct party *party);

#endif
