/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One collective that this node has entered. It calls ops->send alone; its
 * owner asks it for news after each call.
 */
#ifndef PMIX_FAB_COLL_H
#define PMIX_FAB_COLL_H

#include "coll/coll_context.h"

struct coll;

struct coll *coll_create(const struct coll_context *coll_context,
			 const struct coll_id *id,
			 const struct coll_request *request) NEVER_NULL;
void coll_destroy(struct coll *coll);

/* Whether its latest attempt is the one of `epoch`. */
bool coll_is_in(const struct coll *coll, uint32_t epoch);

/* Takes a message of that attempt. Returns 0 or -EPROTO. */
int coll_receive(struct coll *coll, const struct coll_message *message);

void coll_release(struct coll *coll, struct blob *result);

/* Begins the first attempt, or another if there has been a loss. */
void coll_attempt(struct coll *coll);

/* True once: it awaits a node that has left. */
bool coll_becomes_orphan(struct coll *coll);

/*
 * Ends it with a result from outside its attempt, and passes that on, except to
 * `source`. With NULL, it ends as COLL_NODE_LEFT.
 */
void coll_adopt(struct coll *coll, struct blob *result, uint32_t source);

void coll_awaited(const struct coll *coll,
		  void (*visit)(void *arg, uint32_t node), void *arg);

/* Hands over what a mediator must be shown, once, or returns NULL. */
struct blob *coll_take_gathered(struct coll *coll);

/* Whether it has ended. If so, how, and with what (borrowed). */
bool coll_outcome(const struct coll *coll, enum coll_status *status,
		  struct blob **result);

#endif
