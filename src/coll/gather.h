/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The way up: one node's own bytes and those of its children's subtrees, laid
 * end to end in that order. They stay in the messages that brought them.
 */
#ifndef PMIX_FAB_GATHER_H
#define PMIX_FAB_GATHER_H

#include "coll/coll_context.h"

struct gather;

/* `team` must outlive it. `own` may be NULL. */
struct gather *gather_create(const struct team *team,
			     const struct branch *branch,
			     struct blob *own) NEVER_NULL;
void gather_destroy(struct gather *gather);

/* Takes a COLL_OFFER or COLL_DATA. Returns 0 or -EPROTO. */
int gather_receive(struct gather *gather, const struct coll_message *message);

/* The bytes offered so far. */
uint64_t gather_size(const struct gather *gather);

/* Whether the whole subtree has entered. */
bool gather_is_offered(const struct gather *gather);

/* Whether all its bytes have come, too. */
bool gather_is_full(const struct gather *gather);

void gather_awaited(const struct gather *gather,
		    void (*visit)(void *arg, uint32_t node), void *arg);

/* Once offered: shows the pieces that have come, in order, and drops them. */
void gather_drain(struct gather *gather,
		  void (*visit)(void *arg, size_t offset, struct blob *piece),
		  void *arg);

/* Once full, each of these drains it. */
struct blob *gather_join(struct gather *gather) NEVER_NULL;
void gather_upload(struct gather *gather, uint32_t parent,
		   enum coll_message_type type, size_t bytes_per_message);

#endif
