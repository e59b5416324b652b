/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "rpc/rpc.h"

#include <stdlib.h>
#include <string.h>

#include "util/log.h"
#include "util/map.h"

_Static_assert(NODE_HEAD == MEMBERSHIP_HEAD, "one number for the head");

struct pending {
	TAILQ_ENTRY(pending) entry;
	struct rpc *rpc;
	uint32_t number;
	struct rpc_request request;
	struct address to;
	/* Other than STATUS_OK: it is to fail with this from the event loop. */
	enum status doom;
	struct deadline deadline;

	/* For a gather, by node: what it gets unless it replies, or 0. */
	uint8_t *fates;
	uint32_t awaited_count;
};

TAILQ_HEAD(pending_list, pending);

struct rpc {
	struct rpc_config config;
	struct address self;
	uint32_t last_number;
	struct map by_number;
	struct pending_list waiting, doomed;
	struct timer *undertaker;
	struct {
		envelope_handler_f *serve;
		void *arg;
	} services[CALL_COUNT];
	const struct rpc_ops *ops;
	void *arg;
};

static uint32_t first_hop(const struct rpc *rpc, const struct address *to)
{
	return to->node < rpc->config.job->node_count &&
			       !strcmp(to->nspace, rpc->self.nspace) ?
		       to->node :
		       NODE_HEAD;
}

static void post(struct rpc *rpc, struct envelope envelope)
{
	envelope.from.address = rpc->self;
	rpc->ops->post(rpc->arg, first_hop(rpc, &envelope.to), &envelope);
}

static bool has_ended(const struct rpc *rpc, uint32_t peer)
{
	return rpc->config.members &&
	       membership_has(rpc->config.members, peer, FATE_LEFT | FATE_LOST);
}

static struct pending *find(const struct rpc *rpc, uint32_t number)
{
	return map_get(&rpc->by_number, &number, sizeof(number));
}

static void pending_free(void *arg)
{
	struct pending *pending = arg;

	deadline_stop(&pending->deadline);
	free(pending->fates);
	free(pending);
}

static void unlist(struct pending *pending)
{
	struct rpc *rpc = pending->rpc;

	map_remove(&rpc->by_number, &pending->number, sizeof(pending->number));
	TAILQ_REMOVE(pending->doom ? &rpc->doomed : &rpc->waiting, pending,
		     entry);
	if (rpc->ops->changed)
		rpc->ops->changed(rpc->arg);
}

/* False, without calling `handler`, if the body is malformed. */
static bool decode_for(const struct rpc *rpc, struct envelope envelope,
		       const struct record_type *type,
		       envelope_handler_f *handler, void *arg)
{
	bool sound;

	envelope.message = mem_alloc(1, type->size);
	sound = record_decode(
		envelope.body ? blob_reader(envelope.body) : reader_of(NULL, 0),
		type, envelope.message, job_bounds(rpc->config.job));
	if (sound)
		handler(arg, &envelope);
	record_free(type, envelope.message);
	free(envelope.message);
	return sound;
}

static void deliver(const struct rpc *rpc, const struct rpc_request *request,
		    struct envelope reply)
{
	if (reply.status == STATUS_OK &&
	    decode_for(rpc, reply, call_types[request->call].reply(),
		       request->reply, request->arg))
		return;
	if (reply.status == STATUS_OK)
		reply.status = STATUS_BAD_REQUEST;
	request->reply(request->arg, &reply);
}

static void finish(struct pending *pending, struct envelope reply)
{
	struct rpc *rpc = pending->rpc;

	unlist(pending);
	if (!pending->fates)
		deliver(rpc, &pending->request, reply);
	for (uint32_t node = 0;
	     pending->fates && node < rpc->config.job->node_count; node++) {
		reply.from.address.node = node;
		if ((reply.status = pending->fates[node]))
			deliver(rpc, &pending->request, reply);
	}
	if (pending->request.done)
		pending->request.done(pending->request.arg);
	pending_free(pending);
}

/* Else a name could be spent on, or a step started for, one who has gone. */
static void withdraw(const struct pending *pending)
{
	post(pending->rpc, (struct envelope){ .call = CALL_WITHDRAW,
					      .to = pending->to,
					      .from.number = pending->number });
}

static void time_out(void *arg)
{
	struct pending *pending = arg;
	const struct job *job = pending->rpc->config.job;
	uint32_t peer = first_hop(pending->rpc, &pending->to);

	if (!pending->fates) {
		log_note("a rank's request timed out: waiting for %s",
			 peer < job->node_count ? job->node_names[peer] :
						  "srun, or another step");
		withdraw(pending);
	}
	finish(pending, (struct envelope){ .status = STATUS_TIMEOUT });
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
		finish(pending, (struct envelope){ .status = pending->doom });
}

/* Returns whether the gather was waiting for that node. */
static bool stop_awaiting(struct pending *gather, uint32_t node,
			  enum status fate)
{
	if (node >= gather->rpc->config.job->node_count ||
	    gather->fates[node] != STATUS_TIMEOUT)
		return false;
	gather->fates[node] = fate;
	if (!--gather->awaited_count)
		doom(gather, STATUS_UNREACHABLE);
	return true;
}

static void on_membership(void *arg, uint32_t peer, enum fate fate)
{
	struct rpc *rpc = arg;
	struct pending *pending, *next;

	if (!has_ended(rpc, peer) || fate >= FATE_JOINED)
		return;
	TAILQ_FOREACH_SAFE (pending, &rpc->waiting, entry, next) {
		if (!pending->fates &&
		    (peer == NODE_HEAD || first_hop(rpc, &pending->to) == peer))
			doom(pending, STATUS_UNREACHABLE);
		else if (pending->fates && peer != NODE_HEAD)
			stop_awaiting(pending, peer, STATUS_UNREACHABLE);
		else if (pending->fates)
			for (uint32_t node = 0;
			     node < rpc->config.job->node_count; node++)
				stop_awaiting(pending, node,
					      STATUS_UNREACHABLE);
	}
}

struct rpc *rpc_create(const struct rpc_config *config,
		       const struct rpc_ops *ops, void *arg)
{
	struct rpc *rpc = mem_new(struct rpc);

	rpc->config = *config;
	rpc->self = address_of(config->job->nspace, config->self);
	TAILQ_INIT(&rpc->waiting);
	TAILQ_INIT(&rpc->doomed);
	if (config->base)
		rpc->undertaker = timer_new(config->base, fail_doomed, rpc);
	rpc->ops = ops;
	rpc->arg = arg;
	if (config->members)
		membership_subscribe(config->members, on_membership, rpc);
	return rpc;
}

void rpc_destroy(struct rpc *rpc)
{
	if (!rpc)
		return;
	map_clear(&rpc->by_number, pending_free);
	timer_free(rpc->undertaker);
	free(rpc);
}

static struct pending *pending_create(struct rpc *rpc,
				      const struct rpc_request *request,
				      struct address to)
{
	struct pending *pending = mem_new(struct pending);
	uint32_t timeout =
		request->timeout ? request->timeout : rpc->config.timeout;

	if (!++rpc->last_number)
		rpc->last_number++;
	*pending = (struct pending){ .rpc = rpc,
				     .number = rpc->last_number,
				     .request = *request,
				     .to = to };
	map_put(&rpc->by_number, &pending->number, sizeof(pending->number),
		pending);
	TAILQ_INSERT_TAIL(&rpc->waiting, pending, entry);
	if (timeout != RPC_NO_TIMEOUT)
		deadline_start(rpc->config.deadlines, &pending->deadline,
			       SECONDS(timeout), time_out, pending);
	if (rpc->ops->changed)
		rpc->ops->changed(rpc->arg);
	if (has_ended(rpc, NODE_HEAD) && rpc->ops->stranded)
		rpc->ops->stranded(rpc->arg);
	return pending;
}

static struct envelope envelope_for(const struct rpc *rpc,
				    const struct rpc_request *request)
{
	return (struct envelope){
		.call = request->call,
		.to = address_of(request->nspace ? request->nspace :
						   rpc->self.nspace,
				 request->node),
		.body = blob_from_record(call_types[request->call].request(),
					 request->message),
	};
}

uint32_t rpc_call(struct rpc *rpc, const struct rpc_request *request)
{
	struct envelope call = envelope_for(rpc, request);
	struct pending *pending =
		request->reply ? pending_create(rpc, request, call.to) : NULL;

	call.from.number = pending ? pending->number : 0;
	if (pending && (has_ended(rpc, NODE_HEAD) ||
			has_ended(rpc, first_hop(rpc, &call.to))))
		doom(pending, STATUS_UNREACHABLE);
	else if (pending && rpc->by_number.count > RPC_PENDING_MAX)
		doom(pending, STATUS_LIMIT);
	else
		post(rpc, call);
	blob_unref(call.body);
	return call.from.number;
}

void rpc_cancel(struct rpc *rpc, uint32_t number)
{
	struct pending *pending = find(rpc, number);

	if (!pending)
		return;
	withdraw(pending);
	unlist(pending);
	pending_free(pending);
}

uint32_t rpc_gather(struct rpc *rpc, const uint32_t *nodes, uint32_t count,
		    const struct rpc_request *request)
{
	struct envelope call = envelope_for(rpc, request);
	struct pending *gather = pending_create(
		rpc, request, address_of(rpc->self.nspace, NODE_ALL));

	gather->fates = mem_alloc(rpc->config.job->node_count, 1);
	call.from.number = gather->number;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t node = call.to.node = nodes ? nodes[i] : i;

		if (has_ended(rpc, NODE_HEAD) || has_ended(rpc, node)) {
			gather->fates[node] = STATUS_UNREACHABLE;
		} else if (!gather->fates[node]) {
			gather->fates[node] = STATUS_TIMEOUT;
			gather->awaited_count++;
			post(rpc, call);
		}
	}
	if (!gather->awaited_count)
		doom(gather, STATUS_UNREACHABLE);
	blob_unref(call.body);
	return call.from.number;
}

void rpc_conclude(struct rpc *rpc, uint32_t number)
{
	struct pending *gather = find(rpc, number);

	if (gather)
		time_out(gather);
}

void rpc_serve(struct rpc *rpc, enum call call, envelope_handler_f *serve,
	       void *arg)
{
	rpc->services[call].serve = serve;
	rpc->services[call].arg = arg;
}

void rpc_answer(struct rpc *rpc, const struct caller *caller,
		enum status status, struct blob *body)
{
	struct envelope reply = { CALL_REPLY,
				  status,
				  caller->address,
				  { .number = caller->number },
				  body,
				  NULL };

	if (caller->number)
		post(rpc, reply);
}

void rpc_answer_with(struct rpc *rpc, const struct caller *caller,
		     enum call call, const void *message)
{
	struct blob *body = blob_from_record(call_types[call].reply(), message);

	rpc_answer(rpc, caller, STATUS_OK, body);
	blob_unref(body);
}

static bool is_of_step(const struct rpc *rpc, const struct address *from)
{
	return !strcmp(from->nspace, rpc->self.nspace) &&
	       (from->node < rpc->config.job->node_count ||
		(from->node == NODE_HEAD && rpc->self.node != NODE_HEAD));
}

void rpc_reject(struct rpc *rpc, const struct envelope *call)
{
	if (envelope_wants_reply(call))
		rpc_refuse(rpc, &call->from, STATUS_BAD_REQUEST);
	else if (call_types[call->call].flags & IN_STEP &&
		 is_of_step(rpc, &call->from.address))
		rpc->ops->nonsense(rpc->arg, call->from.address.node);
}

static void take_reply(struct rpc *rpc, const struct envelope *reply)
{
	struct pending *pending = find(rpc, reply->from.number);

	if (pending && !pending->fates)
		finish(pending, *reply);
	else if (pending &&
		 stop_awaiting(pending, reply->from.address.node, STATUS_OK))
		deliver(rpc, &pending->request, *reply);
}

void rpc_receive(struct rpc *rpc, const struct envelope *envelope)
{
	const struct call_type *type = &call_types[envelope->call];
	envelope_handler_f *serve = rpc->services[envelope->call].serve;

	if (envelope->call == CALL_REPLY)
		take_reply(rpc, envelope);
	else if (!serve ||
		 (type->flags & IN_STEP &&
		  !is_of_step(rpc, &envelope->from.address)) ||
		 !decode_for(rpc, *envelope, type->request(), serve,
			     rpc->services[envelope->call].arg))
		rpc_reject(rpc, envelope);
}

bool rpc_is_waiting(const struct rpc *rpc)
{
	return rpc->by_number.count;
}
