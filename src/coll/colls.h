/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One node's share in the step's collectives: every participant hands in
 * bytes, and each gets all of them once the last has entered.
 *
 * This is a state machine with no I/O or clock. It needs an ordered,
 * exactly-once channel to each node; deadlines are the caller's, who cancels.
 */
#ifndef PMIX_FAB_COLLS_H
#define PMIX_FAB_COLLS_H

#include "coll/membership.h"
#include "coll/types.h"

struct colls;
struct tree_shape_tuning;

/*
 * It follows `members`. Every node, a lost one too if it still runs, must mark
 * the same nodes as lost in the same order.
 */
struct colls *colls_create(uint32_t self, struct membership *members,
			   const struct colls_ops *ops, void *arg);

/* For tests and the simulator: before any other call, alike on all nodes. */
void colls_tune(struct colls *colls, const struct tree_shape_tuning *tuning);

/* Open collectives complete as cancelled. Accepts NULL. */
void colls_destroy(struct colls *colls);

/* Sets `id` before any callback. Takes its own copy of the request. */
void colls_enter(struct colls *colls, const struct coll_request *request,
		 struct coll_id *id);

/* Ignored if the collective has been cancelled meanwhile. */
void colls_release(struct colls *colls, const struct coll_id *id,
		   struct blob *result);

/*
 * Returns 0, -EPROTO for a message that no sound peer sends, or -ENOBUFS if to
 * keep it would pass COLL_HELD_MAX.
 */
int colls_receive(struct colls *colls, uint32_t from, struct blob *message);

/*
 * Give a collective up, on this node alone. If it has not been entered here, it
 * never will be: the next entry under its name gets the next generation.
 */
void colls_cancel(struct colls *colls, const struct coll_id *id);

/* Free what is known of a name that will never be used again. */
void colls_forget(struct colls *colls, const uint8_t name[COLL_NAME_BYTES]);

/* The id that the next entry under `name` would get. */
struct coll_id colls_next_id(const struct colls *colls,
			     const uint8_t name[COLL_NAME_BYTES]);

/* Whether this node has entered it, now or in the past. */
bool colls_entered(const struct colls *colls, const struct coll_id *id);

/*
 * Names each node from which an open collective still needs a message, perhaps
 * more than once. They change as it goes on, and after a loss.
 */
void colls_awaited(const struct colls *colls, const struct coll_id *id,
		   void (*visit)(void *arg, uint32_t node), void *arg);

/* Answers ops->orphaned: with what a leaver had, or NULL if none had it. */
void colls_adopt(struct colls *colls, const struct coll_id *id,
		 struct blob *result);

/*
 * If nodes may be lost, the last result of each name is kept for those that
 * lack it, until the second call of colls_age(). A node that leaves must first
 * hand these to whoever answers the others' ops->orphaned. The newest is first.
 */
void colls_kept(const struct colls *colls, size_t most, coll_result_f *visit,
		void *arg);
void colls_age(struct colls *colls);

/* Whether other nodes may still need this one to pass something on. */
bool colls_needed(const struct colls *colls);

/* The nodes that whole-step collectives talk to. The caller frees the list. */
uint32_t *colls_neighbours(const struct colls *colls, size_t *count);

#endif
