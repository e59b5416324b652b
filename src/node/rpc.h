/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls from this agent to others, to heads and to the hub, and calls to it. */
#ifndef PMIX_FAB_NODE_RPC_H
#define PMIX_FAB_NODE_RPC_H

#include "node/node.h"

/* Calls that wait for a reply at once, from all of a node's ranks. */
#define RPC_PENDING_MAX (1U << 21)

/* `body` is never NULL; take a reference to keep it. */
typedef void rpc_reply_f(void *arg, enum status status, struct blob *body);
typedef void rpc_serve_f(void *arg, const struct envelope *call);

struct rpc_request {
	struct address to;
	enum call call;
	/* Taken over; may be NULL. */
	struct blob *body;
	/* In seconds, or 0 for the step's. */
	uint32_t timeout;
	/* Called once, and never from within rpc_call(). NULL for no reply. */
	rpc_reply_f *reply;
	void *arg;
};

struct rpc *rpc_create(struct node *node);

/* Returns the call's number. */
uint32_t rpc_call(struct rpc *rpc, const struct rpc_request *request);

/* Its reply function is not called. Ignores a call that is over. */
void rpc_cancel(struct rpc *rpc, uint32_t number);

void rpc_serve(struct rpc *rpc, enum call call, rpc_serve_f *serve, void *arg);

/* Borrows `body`, which may be NULL. */
void rpc_reply(struct rpc *rpc, const struct caller *caller, enum status status,
	       struct blob *body);

/* False if the message is malformed. */
bool rpc_receive(struct rpc *rpc, struct blob *message);

/* Fails the calls to a node of this job, or with LINK_HEAD all calls. */
void rpc_peer_ended(struct rpc *rpc, uint32_t peer);

bool rpc_is_waiting(const struct rpc *rpc);

#endif
