/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Errors from the completion and event queues, put into words. */
#ifndef PMIX_FAB_QUEUES_H
#define PMIX_FAB_QUEUES_H

#include "fabric/buffer.h"

/*
 * The cause of the next error completion, to be freed, or NULL if there is
 * none. `buffer` is NULL for an operation of the provider's own, and for one
 * that has failed before.
 */
char *queue_take_error(struct endpoint *endpoint, struct buffer **buffer);

/* Logs the events, which name no peer. Returns the last error, or 0. */
int queue_drain_events(struct endpoint *endpoint);

#endif
