/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the end of the node's tasks to the agent's exit. It lingers for open
 * collectives and for a verdict, tells the head that it is done, and then waits
 * until other nodes have all that it sent.
 */
#ifndef PMIX_FAB_AGENT_DEPARTURE_H
#define PMIX_FAB_AGENT_DEPARTURE_H

#include "agent/tasks.h"

struct departure;

struct departure *departure_create(struct node *node, struct tasks *tasks,
				   int spool_lock);

/* All tasks have ended. */
void departure_start(struct departure *departure, bool counts_as_lost,
		     bool by_slurm);

/* Whether the head has been told, after which no message is served. */
bool departure_is_announced(const struct departure *departure);

/* Other nodes have all that was sent to them. */
void departure_drained(struct departure *departure);

/* There is nothing left to wait for: exit, from the event loop. */
void departure_finish(struct departure *departure);

#endif
