/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "step/router.h"

#include <string.h>

#include "util/map.h"

/* A call from another job that one of our agents has yet to answer. */
struct passed_call {
	LIST_ENTRY(passed_call) entry;
	struct caller caller;
};

LIST_HEAD(passed_calls, passed_call);

struct router {
	struct view *view;
	/* By node, and by caller. */
	struct passed_calls *passed;
	struct map by_caller;
	envelope_handler_f *outbound;
	void *arg;
};

struct router *router_create(struct view *view, envelope_handler_f *outbound,
			     void *arg)
{
	struct router *router = mem_new(struct router);

	router->view = view;
	router->passed =
		mem_alloc(view->job->node_count, sizeof(*router->passed));
	router->outbound = outbound;
	router->arg = arg;
	return router;
}

void router_destroy(struct router *router)
{
	if (!router)
		return;
	map_clear(&router->by_caller, free);
	free(router->passed);
	free(router);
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

static bool is_from_here(const struct view *view,
			 const struct envelope *envelope)
{
	return !strcmp(envelope->from.address.nspace, view->job->nspace);
}

/* Returns whether the agent is there. */
static bool pass(const struct view *view, uint32_t node,
		 const struct envelope *envelope)
{
	bool there = view->links && node < view->job->node_count &&
		     (view_node_state(view, node) != NODE_ENDED ||
		      call_types[envelope->call].flags & AFTER_DONE);

	if (there)
		links_post(view->links, node, envelope);
	return there;
}

static void post_to_all(const struct view *view,
			const struct envelope *envelope)
{
	uint32_t sender = is_from_here(view, envelope) ?
				  envelope->from.address.node :
				  NODE_HEAD;

	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (node != sender)
			pass(view, node, envelope);
}

static void post_to_agent(struct router *router,
			  const struct envelope *envelope)
{
	const struct view *view = router->view;
	bool there = pass(view, envelope->to.node, envelope);

	if (envelope->call == CALL_WITHDRAW)
		forget_call(router, &envelope->from);
	if (!envelope_wants_reply(envelope) || is_from_here(view, envelope))
		return;
	if (there)
		remember_call(router, envelope);
	else
		rpc_refuse(view->rpc, &envelope->from, STATUS_UNREACHABLE);
}

void router_post(struct router *router, const struct envelope *envelope)
{
	if (strcmp(envelope->to.nspace, router->view->job->nspace) != 0) {
		if (envelope->call == CALL_REPLY)
			forget_call(router,
				    &(struct caller){ envelope->to,
						      envelope->from.number });
		router->outbound(router->arg, envelope);
	} else if (envelope->to.node == NODE_HEAD) {
		rpc_receive(router->view->rpc, envelope);
	} else if (envelope->to.node == NODE_TOOLS) {
		router->outbound(router->arg, envelope);
	} else if (envelope->to.node == NODE_ALL) {
		post_to_all(router->view, envelope);
	} else {
		post_to_agent(router, envelope);
	}
}

void router_node_ended(struct router *router, uint32_t node)
{
	while (!LIST_EMPTY(&router->passed[node])) {
		struct caller caller =
			LIST_FIRST(&router->passed[node])->caller;

		forget_call(router, &caller);
		rpc_refuse(router->view->rpc, &caller, STATUS_UNREACHABLE);
	}
}
