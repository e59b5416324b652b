/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Deadlines on the job's clock, which stands still while this node's tasks are
 * stopped or frozen. They fire up to DEADLINE_TICK late, and cost no system
 * call to start or stop.
 */
#ifndef PMIX_FAB_NODE_DEADLINE_H
#define PMIX_FAB_NODE_DEADLINE_H

#include "node/node.h"

#define DEADLINE_TICK MILLISECONDS(200)

/* Starts zeroed. */
struct deadline {
	TAILQ_ENTRY(deadline) entry;
	/* NULL unless it is running. */
	struct deadlines *owner;
	usec_t due;
	uint64_t tick;
	void (*fire)(void *arg);
	void *arg;
};

struct deadlines *deadlines_create(const struct node *node);

usec_t deadlines_now(const struct deadlines *deadlines);

/* `fire` may start, stop and free any deadline. */
void deadline_start(struct deadlines *deadlines, struct deadline *deadline,
		    usec_t span, void (*fire)(void *arg), void *arg);
void deadline_stop(struct deadline *deadline);

#endif
