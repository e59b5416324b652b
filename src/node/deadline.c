/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/deadline.h"

#include "common/timer.h"
#include "node/paused.h"

/* Asking the kernel takes a few system calls for each task. */
#define PAUSE_CHECK_INTERVAL MILLISECONDS(500)
/* After a longer gap between ticks, the agent itself was held. */
#define TICK_GAP_MAX SECONDS(2)

struct deadlines {
	const struct node *node;
	TAILQ_HEAD(, deadline) running;
	struct timer *ticker;
	uint64_t tick;
	bool ticking, paused;
	/* On the monotonic clock. */
	usec_t last_tick, last_check;
	usec_t time_paused;
};

static bool tasks_are_paused(const struct node *node)
{
	bool any = false;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (rank->exited || !rank->pid)
			continue;
		if (!process_is_paused(rank->pid))
			return false;
		any = true;
	}
	return any;
}

static void advance_clock(struct deadlines *deadlines)
{
	usec_t now = clock_now(), gap = now - deadlines->last_tick;

	if (now - deadlines->last_check >= PAUSE_CHECK_INTERVAL) {
		deadlines->last_check = now;
		deadlines->paused = tasks_are_paused(deadlines->node);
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

struct deadlines *deadlines_create(const struct node *node)
{
	struct deadlines *deadlines = mem_new(struct deadlines);

	deadlines->node = node;
	TAILQ_INIT(&deadlines->running);
	deadlines->ticker = timer_new(node->base, tick, deadlines);
	return deadlines;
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
