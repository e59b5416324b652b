/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries out what agent_decide() says. */
#ifndef PMIX_FAB_AGENT_TASK_ENDING_H
#define PMIX_FAB_AGENT_TASK_ENDING_H

#include "agent/policy.h"
#include "tasks/tasks.h"

struct ending;

struct ending *ending_create(struct node *node, struct tasks *tasks);

/* `why` is for the user, should the head not be there to tell; or NULL. */
void ending_note(struct ending *ending, enum agent_event event,
		 const char *why);

/* Raise AGENT_HEAD_SILENT if what was just sent goes unanswered that long. */
void ending_watch_head(struct ending *ending, usec_t limit);

#endif
