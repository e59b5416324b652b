/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The way down for a large result. The root deals its chunks to the two
 * stripes in turn, in whatever order they fill. Every node copies a chunk into
 * its place in the result and passes on a slice of that.
 */
#ifndef PMIX_FAB_COLL_BROADCAST_H
#define PMIX_FAB_COLL_BROADCAST_H

#include "coll/coll_context.h"

struct broadcast;

/* Takes over the reference to `result`, which it fills. */
struct broadcast *broadcast_create(const struct team *team,
				   struct blob *result) NEVER_NULL;
void broadcast_destroy(struct broadcast *broadcast);

/* On the root: this range of the result is in place. */
void broadcast_filled(struct broadcast *broadcast, size_t offset, size_t len);

/* Elsewhere: takes a chunk. Returns 0 or -EPROTO. */
int broadcast_receive(struct broadcast *broadcast,
		      const struct coll_message *message);

struct blob *broadcast_result(const struct broadcast *broadcast);

/* Whether every chunk is here and has been passed on. */
bool broadcast_is_done(const struct broadcast *broadcast);

void broadcast_awaited(const struct broadcast *broadcast,
		       void (*visit)(void *arg, uint32_t node), void *arg);

#endif
