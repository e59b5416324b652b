/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The head's parts, wired up. There is one head for each srun. */
#ifndef PMIX_FAB_HEAD_HEAD_H
#define PMIX_FAB_HEAD_HEAD_H

#include "job/job.h"
#include "job/spawn_plan.h"
#include "link/links.h"
#include "proto/head_address.h"

struct head;

/* Takes over `job`. Call it before the event loop. NULL after logging why. */
struct head *head_create(struct event_base *base, struct step *step,
			 struct job *job, const struct spawn_plan *plan);
void head_destroy(struct head *head);

/* Takes over the listener, and gives srun its `address`. */
void head_listen(struct head *head, const struct links_config *config,
		 const struct head_address *address);

/* What the links call, with the head. */
extern const struct links_ops head_links_ops;

#endif
