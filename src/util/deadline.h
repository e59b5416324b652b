/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Deadlines on a clock that stands still while its owner says so. They fire up
 * to DEADLINE_TICK late, and cost no system call to start or stop.
 */
#ifndef PMIX_FAB_UTIL_DEADLINE_H
#define PMIX_FAB_UTIL_DEADLINE_H

#include <stdbool.h>

#include "util/timer.h"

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

/* `is_paused` may be NULL. It is asked twice a second at most. */
struct deadlines *deadlines_create(struct event_base *base,
				   bool (*is_paused)(void *arg), void *arg);
void deadlines_destroy(struct deadlines *deadlines);

usec_t deadlines_now(const struct deadlines *deadlines);

/* `fire` may start, stop and free any deadline. */
void deadline_start(struct deadlines *deadlines, struct deadline *deadline,
		    usec_t span, void (*fire)(void *arg), void *arg);
void deadline_stop(struct deadline *deadline);

#endif
