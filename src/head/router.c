/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/router.h"

#include <string.h>

#include "common/map.h"
#include "head/session.h"
#include "head/spawner.h"
#include "link/post.h"

/* A call from another job that one of our agents has yet to answer. */
struct passed_call {
	LIST_ENTRY(passed_call) entry;
	struct caller caller;
};

LIST_HEAD(passed_calls, passed_call);

struct router {
	struct head *head;
	/* By node, and by caller. */
	struct passed_calls *passed;
	struct map by_caller;
};

struct router *router_create(struct head *head)
{
	struct router *router = mem_new(struct router);

	router->head = head;
	router->passed =
		mem_alloc(head->job->node_count, sizeof(*router->passed));
	return router;
}

static void forget_call(struct router *router, const struct caller *caller)
{
	struct passed_call *call =
		map_remove(&router->by_caller, caller, sizeof(*caller));

	if (call)
		LIST_REMOVE(call, entry);
	free(call);
}

static void remember_call(struct router *router,
			  const struct envelope *envelope)
{
	struct passed_call *call = mem_new(struct passed_call);

	forget_call(router, &envelope->from);
	call->caller = envelope->from;
	map_put(&router->by_caller, &call->caller, sizeof(call->caller), call);
	LIST_INSERT_HEAD(&router->passed[envelope->to.node], call, entry);
}

static void send_to_agents(struct router *router,
			   const struct envelope *envelope)
{
	struct head *head = router->head;
	const struct address *from = &envelope->from.address;
	bool to_all = envelope->to.node == NODE_ALL;
	bool from_here = !strcmp(from->nspace, head->job->nspace);
	uint32_t end = to_all ? head->job->node_count : envelope->to.node + 1;

	for (uint32_t node = to_all ? 0 : envelope->to.node; node < end; node++)
		if (head->links && head->nodes[node].state != NODE_ENDED &&
		    !(to_all && from_here && node == from->node))
			links_post(head->links, node, envelope);
}

/* NOLINTBEGIN(misc-no-recursion): a reply is never answered */

static void post_to_agent(struct router *router,
			  const struct envelope *envelope)
{
	const struct head *head = router->head;
	uint32_t node = envelope->to.node;
	bool there = head->links && node < head->job->node_count &&
		     head->nodes[node].state != NODE_ENDED;

	if (envelope->call == CALL_WITHDRAW)
		forget_call(router, &envelope->from);
	if (envelope_wants_reply(envelope) && !there)
		router_reply(router, &envelope->from, STATUS_UNREACHABLE, NULL);
	else if (envelope_wants_reply(envelope))
		remember_call(router, envelope);
	if (there)
		send_to_agents(router, envelope);
}

static struct blob *list_processes(const struct head *head)
{
	struct writer out = { 0 };

	for (uint32_t rank = 0; rank < head->job->rank_count; rank++) {
		put_u32(&out, head->pids[rank]);
		put_u32(&out, head->process_states[rank]);
	}
	return blob_from_writer(&out);
}

static void serve(struct router *router, const struct envelope *call)
{
	struct head *head = router->head;
	struct writer out = { 0 };

	switch (call->call) {
	case CALL_DESCRIBE:
		job_encode(head->job, &out);
		router_reply(router, &call->from, STATUS_OK,
			     blob_from_writer(&out));
		break;
	case CALL_PROCESSES:
		router_reply(router, &call->from, STATUS_OK,
			     list_processes(head));
		break;
	case CALL_SPAWN:
	case CALL_CHILD_NEWS:
	case CALL_END:
	case CALL_WITHDRAW:
		spawner_serve(head->spawner, call);
		break;
	default:
		if (envelope_wants_reply(call))
			router_reply(router, &call->from, STATUS_BAD_REQUEST,
				     NULL);
	}
}

void router_post(struct router *router, const struct envelope *envelope)
{
	if (strcmp(envelope->to.nspace, router->head->job->nspace) != 0) {
		if (envelope->call == CALL_REPLY)
			forget_call(router,
				    &(struct caller){ envelope->to,
						      envelope->from.number });
		session_post(router->head->session, envelope);
	} else if (envelope->to.node == NODE_HEAD) {
		serve(router, envelope);
	} else if (envelope->to.node == NODE_ALL) {
		send_to_agents(router, envelope);
	} else {
		post_to_agent(router, envelope);
	}
}

void router_reply(struct router *router, const struct caller *caller,
		  enum status status, struct blob *body)
{
	struct address self = address_of(router->head->job->nspace, NODE_HEAD);
	struct envelope reply = envelope_reply(caller, &self, status, body);

	if (caller->number)
		router_post(router, &reply);
	blob_unref(body);
}

/* NOLINTEND(misc-no-recursion) */

void router_tell(struct router *router, struct address to, enum call call,
		 struct blob *body)
{
	if (!body)
		body = blob_create(0);
	router_post(router,
		    &(struct envelope){
			    .call = call,
			    .to = to,
			    .from.address = address_of(
				    router->head->job->nspace, NODE_HEAD),
			    .body = body,
		    });
	blob_unref(body);
}

void router_node_ended(struct router *router, uint32_t node)
{
	while (!LIST_EMPTY(&router->passed[node])) {
		struct caller caller =
			LIST_FIRST(&router->passed[node])->caller;

		forget_call(router, &caller);
		router_reply(router, &caller, STATUS_UNREACHABLE, NULL);
	}
}
