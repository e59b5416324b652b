/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the end of the node's tasks to the agent's exit. It lingers for open
 * collectives and for a decision, tells the head that it is done, and then
 * waits until other nodes have all that it sent.
 */
#ifndef PMIX_FAB_AGENT_TEARDOWN_H
#define PMIX_FAB_AGENT_TEARDOWN_H

#include "tasks/tasks.h"

struct teardown;

struct teardown *teardown_create(struct node *node, struct tasks *tasks,
				 int spool_lock);

/* All tasks have ended. */
void teardown_start(struct teardown *teardown, bool counts_as_lost,
		    bool by_slurm);

/* Whether the head has been told, after which no message is served. */
bool teardown_is_announced(const struct teardown *teardown);

/* Other nodes have all that was sent to them. */
void teardown_drained(struct teardown *teardown);

/* There is nothing left to wait for: exit, from the event loop. */
void teardown_finish(struct teardown *teardown);

#endif
