/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The end of a child, on the event loop. Only one loop of a process may ask. */
#ifndef PMIX_FAB_UTIL_CHILD_H
#define PMIX_FAB_UTIL_CHILD_H

#include <event2/event.h>
#include <sys/types.h>

#include "util/mem.h"

struct child_watch;

/* Reaps the child, and then calls `ended` once, which may free the watch. */
struct child_watch *child_watch_new(struct event_base *base, pid_t pid,
				    void (*ended)(void *arg, int wait_status),
				    void *arg) NEVER_NULL;
/* Accepts NULL. */
void child_watch_free(struct child_watch *watch);

#endif
