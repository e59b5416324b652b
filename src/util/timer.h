/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One-shot timers on the event loop. */
#ifndef PMIX_FAB_UTIL_TIMER_H
#define PMIX_FAB_UTIL_TIMER_H

#include <event2/event.h>

#include "util/clock.h"
#include "util/mem.h"

struct timer;

struct timer *timer_new(struct event_base *base, void (*fire)(void *arg),
			void *arg) NEVER_NULL;
/* Accepts NULL. A timer may be freed while it fires. */
void timer_free(struct timer *timer);

/* Does nothing if it is running already. */
void timer_start(struct timer *timer, usec_t span);
void timer_stop(struct timer *timer);

#endif
