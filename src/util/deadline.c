/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/deadline.h"

#include <stdlib.h>

#define PAUSE_CHECK_INTERVAL MILLISECONDS(500)
/* After a longer gap between ticks, the process itself was held. */
#define TICK_GAP_MAX SECONDS(2)

struct deadlines {
	bool (*is_paused)(void *arg);
	void *arg;
	TAILQ_HEAD(, deadline) running;
	struct timer *ticker;
	uint64_t tick;
	bool ticking, paused;
	/* On the monotonic clock. */
	usec_t last_tick, last_check;
	usec_t time_paused;
};

static void advance_clock(struct deadlines *deadlines)
{
	usec_t now = clock_now(), gap = now - deadlines->last_tick;

	if (now - deadlines->last_check >= PAUSE_CHECK_INTERVAL) {
		deadlines->last_check = now;
		deadlines->paused = deadlines->is_paused &&
				    deadlines->is_paused(deadlines->arg);
	}
	if (deadlines->paused || gap > TICK_GAP_MAX)
		deadlines->time_paused += gap;
	deadlines->last_tick = now;
}

static void tick(void *arg)
{
	struct deadlines *deadlines = arg;
	struct deadline *deadline;
	usec_t now;

	advance_clock(deadlines);
	now = deadlines_now(deadlines);
	deadlines->tick++;

	/* Each goes to the back once seen, as callbacks may change the list. */
	while ((deadline = TAILQ_FIRST(&deadlines->running)) &&
	       deadline->tick != deadlines->tick) {
		TAILQ_REMOVE(&deadlines->running, deadline, entry);
		if (deadline->due <= now) {
			deadline->owner = NULL;
			deadline->fire(deadline->arg);
		} else {
			deadline->tick = deadlines->tick;
			TAILQ_INSERT_TAIL(&deadlines->running, deadline, entry);
		}
	}
	deadlines->ticking = !TAILQ_EMPTY(&deadlines->running);
	if (deadlines->ticking)
		timer_start(deadlines->ticker, DEADLINE_TICK);
}

struct deadlines *deadlines_create(struct event_base *base,
				   bool (*is_paused)(void *arg), void *arg)
{
	struct deadlines *deadlines = mem_new(struct deadlines);

	deadlines->is_paused = is_paused;
	deadlines->arg = arg;
	TAILQ_INIT(&deadlines->running);
	deadlines->ticker = timer_new(base, tick, deadlines);
	return deadlines;
}

void deadlines_destroy(struct deadlines *deadlines)
{
	if (deadlines)
		timer_free(deadlines->ticker);
	free(deadlines);
}

usec_t deadlines_now(const struct deadlines *deadlines)
{
	return clock_now() - deadlines->time_paused;
}

void deadline_start(struct deadlines *deadlines, struct deadline *deadline,
		    usec_t span, void (*fire)(void *arg), void *arg)
{
	deadline_stop(deadline);
	*deadline = (struct deadline){
		.owner = deadlines,
		.due = deadlines_now(deadlines) + span,
		.tick = deadlines->tick,
		.fire = fire,
		.arg = arg,
	};
	TAILQ_INSERT_TAIL(&deadlines->running, deadline, entry);
	if (deadlines->ticking)
		return;
	deadlines->ticking = true;
	deadlines->paused = false;
	deadlines->last_tick = deadlines->last_check = clock_now();
	timer_start(deadlines->ticker, DEADLINE_TICK);
}

void deadline_stop(struct deadline *deadline)
{
	if (deadline->owner)
		TAILQ_REMOVE(&deadline->owner->running, deadline, entry);
	deadline->owner = NULL;
}
