/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/rpc.h"

#include <string.h>

#include "common/log.h"
#include "common/map.h"
#include "common/timer.h"
#include "link/post.h"
#include "node/deadline.h"

struct pending {
	TAILQ_ENTRY(pending) entry;
	struct rpc *rpc;
	uint32_t number;
	struct address to;
	/* Whom the call went to first. */
	uint32_t peer;
	/* Other than STATUS_OK: it is to fail with this from the event loop. */
	enum status doom;
	struct deadline deadline;
	rpc_reply_f *reply;
	void *arg;
};

TAILQ_HEAD(pending_list, pending);

struct rpc {
	struct node *node;
	struct address self;
	uint32_t last_number;
	struct map by_number;
	struct pending_list waiting, doomed;
	struct timer *undertaker;
	struct map ended_peers;
	struct {
		rpc_serve_f *serve;
		void *arg;
	} services[CALL_COUNT];
};

static uint32_t first_hop(const struct rpc *rpc, const struct address *to)
{
	return to->node < NODE_ALL && !strcmp(to->nspace, rpc->self.nspace) ?
		       to->node :
		       LINK_HEAD;
}

static void post(struct rpc *rpc, const struct envelope *envelope)
{
	if (!rpc->node->headless)
		links_post(rpc->node->links, first_hop(rpc, &envelope->to),
			   envelope);
}

static void pending_destroy(struct pending *pending)
{
	struct rpc *rpc = pending->rpc;

	deadline_stop(&pending->deadline);
	map_remove(&rpc->by_number, &pending->number, sizeof(pending->number));
	TAILQ_REMOVE(pending->doom ? &rpc->doomed : &rpc->waiting, pending,
		     entry);
	free(pending);
	node_update_busy(rpc->node);
}

static void finish(struct pending *pending, enum status status,
		   struct blob *body)
{
	rpc_reply_f *reply = pending->reply;
	void *arg = pending->arg;

	body = body ? blob_ref(body) : blob_create(0);
	pending_destroy(pending);
	reply(arg, status, body);
	blob_unref(body);
}

/* Else a name could be spent on, or a step started for, one who has gone. */
static void withdraw(struct pending *pending)
{
	post(pending->rpc,
	     &(struct envelope){
		     .call = CALL_WITHDRAW,
		     .to = pending->to,
		     .from = { pending->rpc->self, pending->number },
	     });
}

static void time_out(void *arg)
{
	struct pending *pending = arg;
	const struct job *job = pending->rpc->node->job;

	log_note("a rank's request timed out: waiting for %s",
		 pending->peer < job->node_count ?
			 job->node_names[pending->peer] :
			 "srun, or another step");
	withdraw(pending);
	finish(pending, STATUS_TIMEOUT, NULL);
}

static void doom(struct pending *pending, enum status status)
{
	struct rpc *rpc = pending->rpc;

	TAILQ_REMOVE(&rpc->waiting, pending, entry);
	pending->doom = status;
	TAILQ_INSERT_TAIL(&rpc->doomed, pending, entry);
	timer_start(rpc->undertaker, 0);
}

static void fail_doomed(void *arg)
{
	struct rpc *rpc = arg;
	struct pending *pending;

	while ((pending = TAILQ_FIRST(&rpc->doomed)))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		finish(pending, pending->doom, NULL);
}

struct rpc *rpc_create(struct node *node)
{
	struct rpc *rpc = mem_new(struct rpc);

	rpc->node = node;
	rpc->self = address_of(node->job->nspace, node->self);
	TAILQ_INIT(&rpc->waiting);
	TAILQ_INIT(&rpc->doomed);
	rpc->undertaker = timer_new(node->base, fail_doomed, rpc);
	return rpc;
}

static struct pending *pending_create(struct rpc *rpc,
				      const struct rpc_request *request)
{
	struct pending *pending = mem_new(struct pending);
	struct node *node = rpc->node;

	if (!++rpc->last_number)
		rpc->last_number++;
	*pending = (struct pending){
		.rpc = rpc,
		.number = rpc->last_number,
		.to = request->to,
		.peer = first_hop(rpc, &request->to),
		.reply = request->reply,
		.arg = request->arg,
	};
	map_put(&rpc->by_number, &pending->number, sizeof(pending->number),
		pending);
	TAILQ_INSERT_TAIL(&rpc->waiting, pending, entry);
	deadline_start(node->deadlines, &pending->deadline,
		       SECONDS(node_timeout(node, request->timeout)), time_out,
		       pending);
	node_update_busy(node);

	if (node->headless ||
	    map_get(&rpc->ended_peers, &pending->peer, sizeof(pending->peer)))
		doom(pending, STATUS_UNREACHABLE);
	else if (rpc->by_number.count > RPC_PENDING_MAX)
		doom(pending, STATUS_LIMIT);
	return pending;
}

uint32_t rpc_call(struct rpc *rpc, const struct rpc_request *request)
{
	struct pending *pending =
		request->reply ? pending_create(rpc, request) : NULL;
	uint32_t number = pending ? pending->number : 0;

	if (!pending || !pending->doom)
		post(rpc, &(struct envelope){
				  .call = request->call,
				  .to = request->to,
				  .from = { rpc->self, number },
				  .body = request->body,
			  });
	else if (rpc->node->headless)
		rpc->node->ops->stranded(rpc->node->arg);
	blob_unref(request->body);
	return number;
}

void rpc_cancel(struct rpc *rpc, uint32_t number)
{
	struct pending *pending =
		map_get(&rpc->by_number, &number, sizeof(number));

	if (!pending)
		return;
	withdraw(pending);
	pending_destroy(pending);
}

void rpc_serve(struct rpc *rpc, enum call call, rpc_serve_f *serve, void *arg)
{
	rpc->services[call].serve = serve;
	rpc->services[call].arg = arg;
}

void rpc_reply(struct rpc *rpc, const struct caller *caller, enum status status,
	       struct blob *body)
{
	struct envelope reply =
		envelope_reply(caller, &rpc->self, status, body);

	if (caller->number)
		post(rpc, &reply);
}

bool rpc_receive(struct rpc *rpc, struct blob *message)
{
	struct envelope envelope;
	struct pending *pending;

	if (!envelope_open(&envelope, message))
		return false;
	if (envelope.call == CALL_REPLY) {
		pending = map_get(&rpc->by_number, &envelope.from.number,
				  sizeof(envelope.from.number));
		if (pending)
			finish(pending, envelope.status, envelope.body);
	} else if (rpc->services[envelope.call].serve) {
		rpc->services[envelope.call].serve(
			rpc->services[envelope.call].arg, &envelope);
	} else if (envelope_wants_reply(&envelope)) {
		rpc_reply(rpc, &envelope.from, STATUS_BAD_REQUEST, NULL);
	}
	blob_unref(envelope.body);
	return true;
}

void rpc_peer_ended(struct rpc *rpc, uint32_t peer)
{
	struct pending *pending, *next;

	map_put(&rpc->ended_peers, &peer, sizeof(peer), rpc);
	TAILQ_FOREACH_SAFE (pending, &rpc->waiting, entry, next)
		if (peer == LINK_HEAD || pending->peer == peer)
			doom(pending, STATUS_UNREACHABLE);
}

bool rpc_is_waiting(const struct rpc *rpc)
{
	return rpc->by_number.count;
}
