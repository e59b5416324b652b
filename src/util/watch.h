/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A descriptor that the event loop watches for input, and that it owns. */
#ifndef PMIX_FAB_UTIL_WATCH_H
#define PMIX_FAB_UTIL_WATCH_H

#include <event2/event.h>

#include "util/mem.h"

struct event *watch_open(struct event_base *base, int fd,
			 event_callback_fn readable, void *arg) NEVER_NULL;

/* Closes the descriptor too, and sets `watch` to NULL. Accepts a NULL one. */
void watch_close(struct event **watch);

#endif
