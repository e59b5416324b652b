/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each job's nodes run a collective of their own. If other jobs take part, or
 * a context id is due, its root takes what it gathered to the hub, and the
 * hub's reply becomes the result.
 */
#include "fence/rank_coll.h"

#include <string.h>

#include "recovery/handover.h"

/* In smaller steps, nodes are each other's neighbours or ask the head. */
#define CONTACT_EXCHANGE_NODES_MIN 33

_Static_assert(PROC_SET_NAME_BYTES == COLL_NAME_BYTES,
	       "a party's name names its collectives");

struct rank_coll {
	TAILQ_ENTRY(rank_coll) entry;
	struct rank_colls *rank_colls;
	struct rank_coll_state state;
	/* NULL if nobody waits for it here. */
	void (*done)(void *arg, const struct rank_coll_result *result);
	usec_t entered_at;
	/* If this node mediates: its call to the hub, and what it gathered. */
	uint32_t hub_call;
	struct blob *gathered;
	struct deadline watch;
	struct stall stall;
};

struct rank_colls {
	struct node *node;
	struct colls *colls;
	struct stalls *stalls;
	TAILQ_HEAD(, rank_coll) open;

	bool contacts_sent;
	/* By another job: a writer of the names of the process sets with it. */
	struct map names_by_job;
	/* NULL without recovery. */
	struct handover *handover;

	uint64_t fences;
	usec_t waited;
};

static const uint8_t contact_exchange_name[COLL_NAME_BYTES] = "contacts";

static bool is_mediated(const struct proc_set *proc_set)
{
	return proc_set->other_count ||
	       proc_set->kind == PROC_SET_GROUP_CONSTRUCT;
}

static bool is_whole_job(const struct proc_set *proc_set)
{
	return !proc_set->ranks && !proc_set->other_count;
}

/* Once any of its jobs has ended, a process set's name cannot come again. */
static void remember_with_job(struct rank_colls *rank_colls,
			      const struct proc_set *proc_set)
{
	const char *nspace = proc_set->others[0];
	struct writer *names =
		map_get(&rank_colls->names_by_job, nspace, strlen(nspace));

	if (!names) {
		names = mem_new(struct writer);
		map_put(&rank_colls->names_by_job, nspace, strlen(nspace),
			names);
	}
	if (!colls_next_id(rank_colls->colls, proc_set->name).generation &&
	    proc_set->kind != PROC_SET_GROUP_CONSTRUCT)
		put_raw(names, proc_set->name, sizeof(proc_set->name));
}

static void free_names(void *names)
{
	free(((struct writer *) names)->data);
	free(names);
}

void rank_colls_forget_job(struct rank_colls *rank_colls, const char *nspace)
{
	struct writer *names =
		map_remove(&rank_colls->names_by_job, nspace, strlen(nspace));

	if (!names)
		return;
	for (size_t at = 0; at < names->len; at += PROC_SET_NAME_BYTES)
		colls_forget(rank_colls->colls, names->data + at);
	free_names(names);
}

const struct rank_coll_state *rank_coll_state(struct rank_coll *rank_coll)
{
	struct rank_coll_state *state = &rank_coll->state;

	if (!state->entered)
		state->id = colls_next_id(rank_coll->rank_colls->colls,
					  state->proc_set.name);
	return state;
}

static void report_stall(struct rank_coll *rank_coll, enum stall_reason reason)
{
	stall_report(rank_coll->rank_colls->stalls, &rank_coll->stall,
		     rank_coll_state(rank_coll), reason);
}

void rank_coll_give_up(struct rank_coll *rank_coll)
{
	if (!rank_coll->stall.failure)
		report_stall(rank_coll, STALL_GONE);
}

static void check(void *arg)
{
	struct rank_coll *rank_coll = arg;
	struct rank_colls *rank_colls = rank_coll->rank_colls;

	if (stall_check(rank_colls->stalls, &rank_coll->stall,
			rank_coll_state(rank_coll)))
		rank_coll_fail(rank_coll, rank_coll->stall.failure);
	else
		deadline_start(rank_colls->node->deadlines, &rank_coll->watch,
			       0, check, rank_coll);
}

struct rank_coll *rank_coll_open(struct rank_colls *rank_colls,
				 struct proc_set *proc_set, uint32_t timeout,
				 const struct rank_coll_ops *ops, void *arg)
{
	struct rank_coll *rank_coll = mem_new(struct rank_coll);
	struct node *node = rank_colls->node;

	rank_coll->rank_colls = rank_colls;
	rank_coll->done = ops ? ops->done : NULL;
	rank_coll->state = (struct rank_coll_state){
		.proc_set = *proc_set,
		.opened_at = deadlines_now(node->deadlines),
		.timeout = node_timeout(node, timeout),
		.timeout_is_callers = timeout,
		.has_arrived = ops ? ops->has_arrived : NULL,
		.arg = arg,
	};
	*proc_set = (struct proc_set){ 0 };
	TAILQ_INSERT_TAIL(&rank_colls->open, rank_coll, entry);
	if (rank_coll->state.proc_set.other_count)
		remember_with_job(rank_colls, &rank_coll->state.proc_set);
	deadline_start(node->deadlines, &rank_coll->watch, STALL_AFTER, check,
		       rank_coll);
	return rank_coll;
}

void rank_coll_drop(struct rank_coll *rank_coll)
{
	struct rank_colls *rank_colls = rank_coll->rank_colls;

	if (rank_coll->hub_call)
		rpc_cancel(rank_colls->node->rpc, rank_coll->hub_call);
	deadline_stop(&rank_coll->watch);
	TAILQ_REMOVE(&rank_colls->open, rank_coll, entry);
	rank_colls->node->entered_count -= rank_coll->state.entered;
	blob_unref(rank_coll->gathered);
	proc_set_free(&rank_coll->state.proc_set);
	free(rank_coll);
	node_update_busy(rank_colls->node);
}

void rank_coll_disown(struct rank_coll *rank_coll)
{
	rank_coll->done = NULL;
	rank_coll->state.has_arrived = NULL;
	if (!rank_coll->state.entered)
		rank_coll_drop(rank_coll);
}

const struct proc_set *rank_coll_proc_set(const struct rank_coll *rank_coll)
{
	return &rank_coll->state.proc_set;
}

static void finish(struct rank_coll *rank_coll,
		   const struct rank_coll_result *result)
{
	void (*done)(void *arg, const struct rank_coll_result *result) =
		rank_coll->done;
	void *arg = rank_coll->state.arg;

	rank_coll_drop(rank_coll);
	if (done)
		done(arg, result);
}

void rank_coll_fail(struct rank_coll *rank_coll, enum status status)
{
	struct coll_id id = rank_coll_state(rank_coll)->id;
	bool in_progress = rank_coll->state.entered;

	rank_coll->stall.failure = status;
	/* If it is in progress, this completes it. */
	colls_cancel(rank_coll->rank_colls->colls, &id);
	if (!in_progress)
		finish(rank_coll,
		       &(struct rank_coll_result){ .status = status });
}

static void count_success(const struct rank_coll *rank_coll)
{
	struct rank_colls *rank_colls = rank_coll->rank_colls;
	const struct proc_set *proc_set = &rank_coll->state.proc_set;
	const struct node *node = rank_colls->node;

	/* One node counts each, so that the head can add them up. */
	if ((proc_set->kind == PROC_SET_FENCE ||
	     proc_set->kind == PROC_SET_PMI_BARRIER) &&
	    node_rank(node, proc_set_rank(proc_set, 0)))
		rank_colls->fences++;
	if (!is_whole_job(proc_set))
		return;
	rank_colls->waited +=
		deadlines_now(node->deadlines) - rank_coll->entered_at;
	if (proc_set->kind != PROC_SET_PMI_START)
		node_reach(rank_colls->node, START_WIRE_UP);
}

static void succeed(struct rank_coll *rank_coll, struct blob *all)
{
	struct rank_coll_result result = { .status = STATUS_OK };
	struct reader in = blob_reader(all);

	if (is_mediated(&rank_coll->state.proc_set)) {
		result.status = get_below(&in, STATUS_COUNT);
		result.context = get_u32(&in);
	}
	result.data = blob_rest(all, &in);
	count_success(rank_coll);
	finish(rank_coll, &result);
	blob_unref(result.data);
}

static void take_contacts(struct rank_colls *rank_colls, const struct blob *all)
{
	struct reader in = blob_reader(all);

	while (in.left && !in.failed)
		links_get_contact(rank_colls->node->links, &in);
}

static void on_complete(void *arg, void *cookie, enum coll_status status,
			struct blob *all)
{
	struct rank_coll *rank_coll = cookie;

	if (!rank_coll) {
		if (status == COLL_OK)
			take_contacts(arg, all);
		return;
	}
	if (status == COLL_OK) {
		succeed(rank_coll, all);
		return;
	}
	if (status != COLL_CANCELLED)
		report_stall(rank_coll, status == COLL_TOO_BIG ? STALL_TOO_BIG :
								 STALL_GONE);
	finish(rank_coll, &(struct rank_coll_result){
				  .status = rank_coll->stall.failure ?
						    rank_coll->stall.failure :
						    STATUS_UNREACHABLE,
			  });
}

static void on_hub_reply(void *arg, const struct envelope *reply)
{
	const struct msg_cross_job_result *met = reply->message;
	struct rank_coll *rank_coll = arg;
	struct coll_id id = rank_coll->state.id;
	struct writer out = { 0 };
	struct blob *result;

	put_u32(&out, reply->status);
	put_u32(&out, met ? met->context : 0);
	for (uint32_t i = 0; met && i < met->count; i++)
		put_raw(&out, met->shares[i].data, met->shares[i].data_len);
	if (rank_coll->gathered)
		put_raw(&out, rank_coll->gathered->data,
			rank_coll->gathered->len);
	result = blob_from_writer(&out);

	rank_coll->hub_call = 0;
	colls_release(rank_coll->rank_colls->colls, &id, result);
	blob_unref(result);
}

static void on_gathered(void *arg, void *cookie, struct blob *all)
{
	struct rank_coll *rank_coll = cookie;
	const struct proc_set *proc_set = &rank_coll->state.proc_set;
	struct rank_colls *rank_colls = arg;
	/* Only other jobs need the data to go through the hub. */
	struct msg_cross_job meet = { .others = proc_set->others,
				      .other_count = proc_set->other_count,
				      .data = all->data,
				      .data_len = proc_set->other_count ?
							  all->len :
							  0 };

	memcpy(meet.name, proc_set->name, sizeof(meet.name));
	meet.may_repeat = node_recovers(rank_colls->node);
	meet.generation = rank_coll->state.id.generation;
	blob_unref(rank_coll->gathered);
	rank_coll->gathered = proc_set->other_count ? NULL : blob_ref(all);

	rpc_cancel(rank_colls->node->rpc, rank_coll->hub_call);
	rank_coll->hub_call = rpc_call(
		rank_colls->node->rpc,
		&(struct rpc_request){
			.nspace = NSPACE_HUB,
			.node = NODE_HEAD,
			REQUEST(CALL_CROSS_JOB, &meet),
			/* The collective's own deadline cancels the call. */
			.timeout = RPC_NO_TIMEOUT,
			.reply = on_hub_reply,
			.arg = rank_coll,
		});
}

static void on_send(void *arg, uint32_t peer, struct blob *const *parts,
		    size_t count)
{
	const struct rank_colls *rank_colls = arg;

	if (!rank_colls->node->headless)
		links_send(rank_colls->node->links, peer, MESSAGE_COLLECTIVE,
			   parts, count);
}

/* Else direct modex would have every node ask the head for every contact. */
static void exchange_contacts(struct rank_colls *rank_colls)
{
	struct coll_request request = { 0 };
	struct writer out = { 0 };
	struct coll_id id;

	if (rank_colls->contacts_sent ||
	    rank_colls->node->job->node_count < CONTACT_EXCHANGE_NODES_MIN)
		return;
	rank_colls->contacts_sent = true;
	links_put_contact(rank_colls->node->links, &out);
	memcpy(request.name, contact_exchange_name, sizeof(request.name));
	request.data = blob_from_writer(&out);
	colls_enter(rank_colls->colls, &request, &id);
	blob_unref(request.data);
}

void rank_coll_enter(struct rank_coll *rank_coll, struct blob *data)
{
	struct rank_colls *rank_colls = rank_coll->rank_colls;
	const struct proc_set *proc_set = &rank_coll->state.proc_set;
	struct node *node = rank_colls->node;
	struct coll_request request = {
		.node_count = node->job->node_count,
		.data = data,
		.mediated = is_mediated(proc_set),
		.is_last = proc_set->kind == PROC_SET_GROUP_DESTRUCT,
		.cookie = rank_coll,
	};
	uint32_t *nodes = NULL;

	memcpy(request.name, proc_set->name, sizeof(request.name));
	if (proc_set->ranks)
		request.nodes = nodes = proc_set_nodes(proc_set, node->job,
						       &request.node_count);

	if (node->headless && request.node_count > 1) {
		node->ops->stranded(node->arg);
		rank_coll_fail(rank_coll, STATUS_UNREACHABLE);
	} else {
		if (is_whole_job(proc_set))
			exchange_contacts(rank_colls);
		rank_coll->state.entered = true;
		node->entered_count++;
		rank_coll->entered_at = deadlines_now(node->deadlines);
		node_update_busy(node);
		colls_enter(rank_colls->colls, &request, &rank_coll->state.id);
	}
	free(nodes);
}

static struct rank_coll *first_entered(const struct rank_colls *rank_colls)
{
	struct rank_coll *rank_coll;

	TAILQ_FOREACH (rank_coll, &rank_colls->open, entry)
		if (rank_coll->state.entered)
			return rank_coll;
	return NULL;
}

/* Without the head, all that need another node fail. */
static void on_membership(void *rank_colls, uint32_t node, enum fate fate)
{
	struct rank_coll *rank_coll;

	while (node == NODE_HEAD && (rank_coll = first_entered(rank_colls)))
		rank_coll_fail(rank_coll, STATUS_UNREACHABLE);
}

static void on_orphaned(void *arg, const struct coll_id *id)
{
	handover_fetch(((struct rank_colls *) arg)->handover, id);
}

struct rank_colls *rank_colls_create(struct node *node)
{
	const struct colls_ops ops = {
		.send = on_send,
		.complete = on_complete,
		.gathered = on_gathered,
		.orphaned = node_recovers(node) ? on_orphaned : NULL,
	};
	struct rank_colls *rank_colls = mem_new(struct rank_colls);

	rank_colls->node = node;
	rank_colls->colls =
		colls_create(node->self, node->members, &ops, rank_colls);
	if (node_recovers(node))
		rank_colls->handover = handover_create(node, rank_colls->colls);
	TAILQ_INIT(&rank_colls->open);
	membership_subscribe(node->members, on_membership, rank_colls);
	rank_colls->stalls = stalls_create(node, rank_colls->colls);
	return rank_colls;
}

void rank_colls_destroy(struct rank_colls *rank_colls)
{
	struct rank_coll *rank_coll, *next;

	if (!rank_colls)
		return;
	/* Those that were entered end as their collectives are cancelled. */
	TAILQ_FOREACH_SAFE (rank_coll, &rank_colls->open, entry, next)
		rank_coll_disown(rank_coll);
	colls_destroy(rank_colls->colls);
	stalls_destroy(rank_colls->stalls);
	map_clear(&rank_colls->names_by_job, free_names);
	handover_destroy(rank_colls->handover);
	free(rank_colls);
}

struct rank_coll *rank_colls_next(const struct rank_colls *rank_colls,
				  const struct rank_coll *last)
{
	return last ? TAILQ_NEXT(last, entry) : TAILQ_FIRST(&rank_colls->open);
}

struct rank_coll *rank_colls_find(const struct rank_colls *rank_colls,
				  const struct coll_id *id)
{
	struct rank_coll *rank_coll;

	TAILQ_FOREACH (rank_coll, &rank_colls->open, entry)
		if (!memcmp(rank_coll->state.proc_set.name, id->name,
			    COLL_NAME_BYTES) &&
		    rank_coll_state(rank_coll)->id.generation == id->generation)
			break;
	return rank_coll;
}

bool rank_colls_have_entered(const struct rank_colls *rank_colls,
			     const struct coll_id *id)
{
	const struct rank_coll *rank_coll = rank_colls_find(rank_colls, id);

	return colls_entered(rank_colls->colls, id) ||
	       (rank_coll && rank_coll->state.entered);
}

void rank_colls_cancel(struct rank_colls *rank_colls, const struct coll_id *id,
		       enum status status)
{
	struct rank_coll *rank_coll = rank_colls_find(rank_colls, id);

	stalls_forget(rank_colls->stalls, id->name);
	if (rank_coll)
		rank_coll_fail(rank_coll, status);
	else
		colls_cancel(rank_colls->colls, id);
}

void rank_colls_stand_in(struct rank_colls *rank_colls,
			 struct proc_set *proc_set, uint32_t generation)
{
	if (colls_next_id(rank_colls->colls, proc_set->name).generation ==
	    generation)
		rank_coll_enter(
			rank_coll_open(rank_colls, proc_set, 0, NULL, NULL),
			NULL);
}

void rank_colls_prepare(struct rank_colls *rank_colls)
{
	size_t count;
	uint32_t *neighbours = colls_neighbours(rank_colls->colls, &count);

	if (!rank_colls->node->headless)
		links_prepare(rank_colls->node->links, neighbours, count);
	free(neighbours);
}

int rank_colls_receive(struct rank_colls *rank_colls, uint32_t peer,
		       struct blob *message)
{
	return colls_receive(rank_colls->colls, peer, message);
}

bool rank_colls_wind_up(struct rank_colls *rank_colls)
{
	return !colls_needed(rank_colls->colls) &&
	       (!rank_colls->handover || handover_start(rank_colls->handover));
}

void rank_colls_get_stats(const struct rank_colls *rank_colls,
			  struct msg_stats *stats)
{
	struct links_stats links = { 0 };

	if (rank_colls->node->links)
		links_get_stats(rank_colls->node->links, &links);
	*stats = (struct msg_stats){
		.fences = rank_colls->fences,
		.waited = rank_colls->waited,
		.fabric_bytes = links.fabric_bytes,
		.tcp_bytes = links.tcp_bytes,
		.relayed_bytes = links.relayed_bytes,
		.fallbacks = links.fallbacks,
		.provider = links.provider,
	};
}
