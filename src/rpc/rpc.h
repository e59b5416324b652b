/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The calls of proto/messages.def that an agent or a head makes, and those that
 * it serves. A reply comes from the event loop, never from within a call here.
 */
#ifndef PMIX_FAB_RPC_RPC_H
#define PMIX_FAB_RPC_RPC_H

#include "coll/membership.h"
#include "link/links.h"
#include "proto/envelope.h"
#include "util/deadline.h"

/* Calls that wait for a reply at once, from all of a node's ranks. */
#define RPC_PENDING_MAX (1U << 21)

/* A timeout, for a call that its caller will cancel or conclude. */
#define RPC_NO_TIMEOUT UINT32_MAX

struct rpc;

struct rpc_ops {
	/* `peer` is the node that it is for, or for all else NODE_HEAD. */
	void (*post)(void *arg, uint32_t peer, const struct envelope *envelope);
	/* One of the step has made a call that makes no sense. */
	void (*nonsense)(void *arg, uint32_t peer);
	/* May be NULL. rpc_is_waiting() may have changed. */
	void (*changed)(void *arg);
	/* May be NULL. A call wants a reply, but NODE_HEAD has ended. */
	void (*stranded)(void *arg);
};

struct rpc_config {
	/* Both may be NULL for one that only serves. */
	struct event_base *base;
	struct deadlines *deadlines;
	const struct job *job;
	/* A node, or NODE_HEAD. */
	uint32_t self;
	/* In seconds, for calls that name none. */
	uint32_t timeout;
	/*
	 * Calls to a node that has left or is lost fail, and all once the head
	 * has left. NULL for one that only serves.
	 */
	struct membership *members;
};

struct rpc_request {
	/* NULL for this job. */
	const char *nspace;
	uint32_t node;
	/* Set both with REQUEST(). */
	enum call call;
	const void *message;
	/* In seconds, or 0 for the step's. */
	uint32_t timeout;
	/* Gets the reply, whose message is NULL unless all went well. */
	envelope_handler_f *reply;
	/* For a gather: after the last reply. */
	void (*done)(void *arg);
	void *arg;
};

/* The second argument points to the call's request, or is NULL for nothing. */
#define REQUEST(name, ...)                                  \
	.call = (name), .message = (const name##_request *) \
	{                                                   \
		__VA_ARGS__                                 \
	}

struct rpc *rpc_create(const struct rpc_config *config,
		       const struct rpc_ops *ops, void *arg);
/* Makes no callback. */
void rpc_destroy(struct rpc *rpc);

/* Returns the call's number. Without `reply`, it waits for nothing. */
uint32_t rpc_call(struct rpc *rpc, const struct rpc_request *request);
#define rpc_tell(rpc, to, name, ...)                       \
	rpc_call(rpc, &(struct rpc_request){ .node = (to), \
					     REQUEST(name, __VA_ARGS__) })

/* Its reply function is not called. Ignores a call that is over. */
void rpc_cancel(struct rpc *rpc, uint32_t number);

/*
 * One call to `nodes` of this job, or with NULL to the first `count`. Each gets
 * one reply: in the end STATUS_UNREACHABLE or STATUS_TIMEOUT, if it gave none.
 */
uint32_t rpc_gather(struct rpc *rpc, const uint32_t *nodes, uint32_t count,
		    const struct rpc_request *request);
/* As if its time were up. Ignores a gather that is over. */
void rpc_conclude(struct rpc *rpc, uint32_t number);

void rpc_serve(struct rpc *rpc, enum call call, envelope_handler_f *serve,
	       void *arg);

/* These do nothing if the caller does not wait. */
void rpc_answer(struct rpc *rpc, const struct caller *caller,
		enum status status, struct blob *body);
#define rpc_refuse(rpc, caller, status) rpc_answer(rpc, caller, status, NULL)
void rpc_answer_with(struct rpc *rpc, const struct caller *caller,
		     enum call call, const void *message);
#define rpc_reply(rpc, caller, name, ...)  \
	rpc_answer_with(rpc, caller, name, \
			(const name##_reply *){ __VA_ARGS__ })

/* For a call that is well formed, but makes no sense. */
void rpc_reject(struct rpc *rpc, const struct envelope *call);

void rpc_receive(struct rpc *rpc, const struct envelope *envelope);

bool rpc_is_waiting(const struct rpc *rpc);

/* An envelope as a message on a link. */
static inline void links_post(struct links *links, uint32_t peer,
			      const struct envelope *envelope)
{
	struct blob *parts[] = { blob_from_record(TYPE_OF(envelope), envelope),
				 envelope->body };

	(call_types[envelope->call].flags & URGENT ? links_send_urgent :
						     links_send)(
		links, peer, MESSAGE_ENVELOPE, parts, envelope->body ? 2 : 1);
	blob_unref(parts[0]);
}

#endif
