/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The way down for a large result. The root deals its chunks to the two
 * stripes in turn, in whatever order they fill. Every node copies a chunk into
 * its place in the result and passes on a slice of that.
 */
#ifndef PMIX_FAB_SPREAD_H
#define PMIX_FAB_SPREAD_H

#include "coll/roster.h"

struct spread;

/* Takes over the reference to `result`, which it fills. */
struct spread *spread_create(const struct team *team,
			     struct blob *result) NEVER_NULL;
void spread_destroy(struct spread *spread);

/* On the root: this range of the result is in place. */
void spread_filled(struct spread *spread, size_t offset, size_t len);

/* Elsewhere: takes a chunk. Returns 0 or -EPROTO. */
int spread_receive(struct spread *spread, const struct coll_message *message);

struct blob *spread_result(const struct spread *spread);

/* Whether every chunk is here and has been passed on. */
bool spread_is_done(const struct spread *spread);

void spread_awaited(const struct spread *spread,
		    void (*visit)(void *arg, uint32_t node), void *arg);

#endif
