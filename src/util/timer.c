/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/timer.h"

struct timer {
	struct event *event;
	bool running;
	void (*fire)(void *arg);
	void *arg;
};

static void timer_fired(evutil_socket_t fd, short events, void *arg)
{
	struct timer *timer = arg;

	timer->running = false;
	timer->fire(timer->arg);
}

struct timer *timer_new(struct event_base *base, void (*fire)(void *arg),
			void *arg)
{
	struct timer *timer = mem_new(struct timer);

	timer->event = mem_check(evtimer_new(base, timer_fired, timer));
	timer->fire = fire;
	timer->arg = arg;
	return timer;
}

void timer_free(struct timer *timer)
{
	if (timer)
		event_free(timer->event);
	free(timer);
}

void timer_start(struct timer *timer, usec_t span)
{
	struct timeval wait = clock_timeval(span);

	if (timer->running)
		return;
	timer->running = true;
	evtimer_add(timer->event, &wait);
}

void timer_stop(struct timer *timer)
{
	timer->running = false;
	evtimer_del(timer->event);
}
