/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each job's nodes run a collective of their own. If other jobs take part, or
 * a context id is due, its root takes what it gathered to the hub, and the
 * hub's reply becomes the result.
 */
#include "node/meeting.h"

#include <string.h>

#include "node/legacy.h"

/* In smaller steps, nodes are each other's neighbours or ask the head. */
#define CARD_EXCHANGE_NODES_MIN 33

_Static_assert(PARTY_NAME_BYTES == COLL_NAME_BYTES,
	       "a party's name names its collectives");

struct meeting {
	TAILQ_ENTRY(meeting) entry;
	struct meetings *meetings;
	struct meeting_state state;
	/* NULL if nobody waits for it here. */
	void (*done)(void *arg, const struct meeting_result *result);
	usec_t entered_at;
	/* If this node mediates: its call to the hub, and what it gathered. */
	uint32_t hub_call;
	struct blob *gathered;
	struct deadline watch;
	struct stall stall;
};

struct meetings {
	struct node *node;
	struct colls *colls;
	struct stalls *stalls;
	TAILQ_HEAD(, meeting) open;

	bool cards_sent;
	/* By another job: a writer of the names of the parties with it. */
	struct map names_by_job;
	/* NULL without recovery. */
	struct legacy *legacy;

	uint64_t fences;
	usec_t waited;
};

static const uint8_t card_exchange_name[COLL_NAME_BYTES] = "card exchange";

static bool is_mediated(const struct party *party)
{
	return party->other_count || party->kind == PARTY_GROUP_CONSTRUCT;
}

static bool is_whole_job(const struct party *party)
{
	return !party->ranks && !party->other_count;
}

/* Once any of its jobs has ended, a party's name cannot come again. */
static void remember_with_job(struct meetings *meetings,
			      const struct party *party)
{
	const char *nspace = party->others[0];
	struct writer *names =
		map_get(&meetings->names_by_job, nspace, strlen(nspace));

	if (!names) {
		names = mem_new(struct writer);
		map_put(&meetings->names_by_job, nspace, strlen(nspace), names);
	}
	if (!colls_next_id(meetings->colls, party->name).generation &&
	    party->kind != PARTY_GROUP_CONSTRUCT)
		put_raw(names, party->name, sizeof(party->name));
}

static void free_names(void *names)
{
	free(((struct writer *) names)->data);
	free(names);
}

void meetings_forget_job(struct meetings *meetings, const char *nspace)
{
	struct writer *names =
		map_remove(&meetings->names_by_job, nspace, strlen(nspace));

	if (!names)
		return;
	for (size_t at = 0; at < names->len; at += PARTY_NAME_BYTES)
		colls_forget(meetings->colls, names->data + at);
	free_names(names);
}

const struct meeting_state *meeting_state(struct meeting *meeting)
{
	struct meeting_state *state = &meeting->state;

	if (!state->entered)
		state->id = colls_next_id(meeting->meetings->colls,
					  state->party.name);
	return state;
}

static void report_stall(struct meeting *meeting, enum stall_reason reason)
{
	stall_report(meeting->meetings->stalls, &meeting->stall,
		     meeting_state(meeting), reason);
}

void meeting_give_up(struct meeting *meeting)
{
	if (!meeting->stall.failure)
		report_stall(meeting, STALL_GONE);
}

static void check(void *arg)
{
	struct meeting *meeting = arg;
	struct meetings *meetings = meeting->meetings;

	if (stall_check(meetings->stalls, &meeting->stall,
			meeting_state(meeting)))
		meeting_fail(meeting, meeting->stall.failure);
	else
		deadline_start(meetings->node->deadlines, &meeting->watch, 0,
			       check, meeting);
}

struct meeting *meeting_open(struct meetings *meetings, struct party *party,
			     uint32_t timeout, const struct meeting_ops *ops,
			     void *arg)
{
	struct meeting *meeting = mem_new(struct meeting);
	struct node *node = meetings->node;

	meeting->meetings = meetings;
	meeting->done = ops ? ops->done : NULL;
	meeting->state = (struct meeting_state){
		.party = *party,
		.opened_at = deadlines_now(node->deadlines),
		.timeout = node_timeout(node, timeout),
		.timeout_is_callers = timeout,
		.has_arrived = ops ? ops->has_arrived : NULL,
		.arg = arg,
	};
	*party = (struct party){ 0 };
	TAILQ_INSERT_TAIL(&meetings->open, meeting, entry);
	if (meeting->state.party.other_count)
		remember_with_job(meetings, &meeting->state.party);
	deadline_start(node->deadlines, &meeting->watch, STALL_AFTER, check,
		       meeting);
	return meeting;
}

void meeting_drop(struct meeting *meeting)
{
	struct meetings *meetings = meeting->meetings;

	if (meeting->hub_call)
		rpc_cancel(meetings->node->rpc, meeting->hub_call);
	deadline_stop(&meeting->watch);
	TAILQ_REMOVE(&meetings->open, meeting, entry);
	meetings->node->entered_count -= meeting->state.entered;
	blob_unref(meeting->gathered);
	party_free(&meeting->state.party);
	free(meeting);
	node_update_busy(meetings->node);
}

void meeting_disown(struct meeting *meeting)
{
	meeting->done = NULL;
	meeting->state.has_arrived = NULL;
	if (!meeting->state.entered)
		meeting_drop(meeting);
}

const struct party *meeting_party(const struct meeting *meeting)
{
	return &meeting->state.party;
}

static void finish(struct meeting *meeting, const struct meeting_result *result)
{
	void (*done)(void *arg, const struct meeting_result *result) =
		meeting->done;
	void *arg = meeting->state.arg;

	meeting_drop(meeting);
	if (done)
		done(arg, result);
}

void meeting_fail(struct meeting *meeting, enum status status)
{
	struct coll_id id = meeting_state(meeting)->id;
	bool in_progress = meeting->state.entered;

	meeting->stall.failure = status;
	/* If it is in progress, this completes it. */
	colls_cancel(meeting->meetings->colls, &id);
	if (!in_progress)
		finish(meeting, &(struct meeting_result){ .status = status });
}

static void count_success(const struct meeting *meeting)
{
	struct meetings *meetings = meeting->meetings;
	const struct party *party = &meeting->state.party;
	const struct node *node = meetings->node;

	/* One node counts each, so that the head can add them up. */
	if ((party->kind == PARTY_FENCE || party->kind == PARTY_PMI_BARRIER) &&
	    node_rank(node, party_rank(party, 0)))
		meetings->fences++;
	if (!is_whole_job(party))
		return;
	meetings->waited +=
		deadlines_now(node->deadlines) - meeting->entered_at;
	if (party->kind != PARTY_PMI_START)
		node_reach(meetings->node, START_WIRE_UP);
}

static void succeed(struct meeting *meeting, struct blob *all)
{
	struct meeting_result result = { .status = STATUS_OK };
	struct reader in = blob_reader(all);

	if (is_mediated(&meeting->state.party)) {
		result.status = get_below(&in, STATUS_COUNT);
		result.context = get_u32(&in);
	}
	result.data = blob_rest(all, &in);
	count_success(meeting);
	finish(meeting, &result);
	blob_unref(result.data);
}

static void take_cards(struct meetings *meetings, const struct blob *all)
{
	struct reader in = blob_reader(all);

	while (in.left && !in.failed)
		links_get_card(meetings->node->links, &in);
}

static void on_complete(void *arg, void *cookie, enum coll_status status,
			struct blob *all)
{
	struct meeting *meeting = cookie;

	if (!meeting) {
		if (status == COLL_OK)
			take_cards(arg, all);
		return;
	}
	if (status == COLL_OK) {
		succeed(meeting, all);
		return;
	}
	if (status != COLL_CANCELLED)
		report_stall(meeting, status == COLL_TOO_BIG ? STALL_TOO_BIG :
							       STALL_GONE);
	finish(meeting, &(struct meeting_result){
				.status = meeting->stall.failure ?
						  meeting->stall.failure :
						  STATUS_UNREACHABLE,
			});
}

static void on_hub_reply(void *arg, const struct envelope *reply)
{
	const struct msg_met *met = reply->message;
	struct meeting *meeting = arg;
	struct coll_id id = meeting->state.id;
	struct writer out = { 0 };
	struct blob *result;

	put_u32(&out, reply->status);
	put_u32(&out, met ? met->context : 0);
	for (uint32_t i = 0; met && i < met->count; i++)
		put_raw(&out, met->shares[i].data, met->shares[i].data_len);
	if (meeting->gathered)
		put_raw(&out, meeting->gathered->data, meeting->gathered->len);
	result = blob_from_writer(&out);

	meeting->hub_call = 0;
	colls_release(meeting->meetings->colls, &id, result);
	blob_unref(result);
}

static void on_gathered(void *arg, void *cookie, struct blob *all)
{
	struct meeting *meeting = cookie;
	const struct party *party = &meeting->state.party;
	struct meetings *meetings = arg;
	/* Only other jobs need the data to go through the hub. */
	struct msg_meet meet = { .others = party->others,
				 .other_count = party->other_count,
				 .data = all->data,
				 .data_len =
					 party->other_count ? all->len : 0 };

	memcpy(meet.name, party->name, sizeof(meet.name));
	meet.may_repeat = node_recovers(meetings->node);
	meet.generation = meeting->state.id.generation;
	blob_unref(meeting->gathered);
	meeting->gathered = party->other_count ? NULL : blob_ref(all);

	rpc_cancel(meetings->node->rpc, meeting->hub_call);
	meeting->hub_call = rpc_call(
		meetings->node->rpc,
		&(struct rpc_request){
			.nspace = NSPACE_HUB,
			.node = NODE_HEAD,
			REQUEST(CALL_MEET, &meet),
			/* The meeting's own deadline cancels the call. */
			.timeout = RPC_NO_TIMEOUT,
			.reply = on_hub_reply,
			.arg = meeting,
		});
}

static void on_send(void *arg, uint32_t peer, struct blob *const *parts,
		    size_t count)
{
	const struct meetings *meetings = arg;

	if (!meetings->node->headless)
		links_send(meetings->node->links, peer, MESSAGE_COLLECTIVE,
			   parts, count);
}

/* Else direct modex would have every node ask the head for every card. */
static void exchange_cards(struct meetings *meetings)
{
	struct coll_request request = { 0 };
	struct writer out = { 0 };
	struct coll_id id;

	if (meetings->cards_sent ||
	    meetings->node->job->node_count < CARD_EXCHANGE_NODES_MIN)
		return;
	meetings->cards_sent = true;
	links_put_card(meetings->node->links, &out);
	memcpy(request.name, card_exchange_name, sizeof(request.name));
	request.data = blob_from_writer(&out);
	colls_enter(meetings->colls, &request, &id);
	blob_unref(request.data);
}

void meeting_enter(struct meeting *meeting, struct blob *data)
{
	struct meetings *meetings = meeting->meetings;
	const struct party *party = &meeting->state.party;
	struct node *node = meetings->node;
	struct coll_request request = {
		.node_count = node->job->node_count,
		.data = data,
		.mediated = is_mediated(party),
		.is_last = party->kind == PARTY_GROUP_DESTRUCT,
		.cookie = meeting,
	};
	uint32_t *nodes = NULL;

	memcpy(request.name, party->name, sizeof(request.name));
	if (party->ranks)
		request.nodes = nodes =
			party_nodes(party, node->job, &request.node_count);

	if (node->headless && request.node_count > 1) {
		node->ops->stranded(node->arg);
		meeting_fail(meeting, STATUS_UNREACHABLE);
	} else {
		if (is_whole_job(party))
			exchange_cards(meetings);
		meeting->state.entered = true;
		node->entered_count++;
		meeting->entered_at = deadlines_now(node->deadlines);
		node_update_busy(node);
		colls_enter(meetings->colls, &request, &meeting->state.id);
	}
	free(nodes);
}

static struct meeting *first_entered(const struct meetings *meetings)
{
	struct meeting *meeting;

	TAILQ_FOREACH (meeting, &meetings->open, entry)
		if (meeting->state.entered)
			return meeting;
	return NULL;
}

/* Without the head, all that need another node fail. */
static void on_membership(void *meetings, uint32_t node, enum fate fate)
{
	struct meeting *meeting;

	while (node == NODE_HEAD && (meeting = first_entered(meetings)))
		meeting_fail(meeting, STATUS_UNREACHABLE);
}

static void on_orphaned(void *arg, const struct coll_id *id)
{
	legacy_claim(((struct meetings *) arg)->legacy, id);
}

struct meetings *meetings_create(struct node *node)
{
	const struct colls_ops ops = {
		.send = on_send,
		.complete = on_complete,
		.gathered = on_gathered,
		.orphaned = node_recovers(node) ? on_orphaned : NULL,
	};
	struct meetings *meetings = mem_new(struct meetings);

	meetings->node = node;
	meetings->colls =
		colls_create(node->self, node->members, &ops, meetings);
	if (node_recovers(node))
		meetings->legacy = legacy_create(node, meetings->colls);
	TAILQ_INIT(&meetings->open);
	membership_subscribe(node->members, on_membership, meetings);
	meetings->stalls = stalls_create(node, meetings->colls);
	return meetings;
}

void meetings_destroy(struct meetings *meetings)
{
	struct meeting *meeting, *next;

	if (!meetings)
		return;
	/* Those that were entered end as their collectives are cancelled. */
	TAILQ_FOREACH_SAFE (meeting, &meetings->open, entry, next)
		meeting_disown(meeting);
	colls_destroy(meetings->colls);
	stalls_destroy(meetings->stalls);
	map_clear(&meetings->names_by_job, free_names);
	legacy_destroy(meetings->legacy);
	free(meetings);
}

struct meeting *meetings_next(const struct meetings *meetings,
			      const struct meeting *last)
{
	return last ? TAILQ_NEXT(last, entry) : TAILQ_FIRST(&meetings->open);
}

struct meeting *meetings_find(const struct meetings *meetings,
			      const struct coll_id *id)
{
	struct meeting *meeting;

	TAILQ_FOREACH (meeting, &meetings->open, entry)
		if (!memcmp(meeting->state.party.name, id->name,
			    COLL_NAME_BYTES) &&
		    meeting_state(meeting)->id.generation == id->generation)
			break;
	return meeting;
}

bool meetings_have_entered(const struct meetings *meetings,
			   const struct coll_id *id)
{
	const struct meeting *meeting = meetings_find(meetings, id);

	return colls_entered(meetings->colls, id) ||
	       (meeting && meeting->state.entered);
}

void meetings_cancel(struct meetings *meetings, const struct coll_id *id,
		     enum status status)
{
	struct meeting *meeting = meetings_find(meetings, id);

	stalls_forget(meetings->stalls, id->name);
	if (meeting)
		meeting_fail(meeting, status);
	else
		colls_cancel(meetings->colls, id);
}

void meetings_stand_in(struct meetings *meetings, struct party *party,
		       uint32_t generation)
{
	if (colls_next_id(meetings->colls, party->name).generation ==
	    generation)
		meeting_enter(meeting_open(meetings, party, 0, NULL, NULL),
			      NULL);
}

void meetings_prepare(struct meetings *meetings)
{
	size_t count;
	uint32_t *neighbours = colls_neighbours(meetings->colls, &count);

	if (!meetings->node->headless)
		links_prepare(meetings->node->links, neighbours, count);
	free(neighbours);
}

int meetings_receive(struct meetings *meetings, uint32_t peer,
		     struct blob *message)
{
	return colls_receive(meetings->colls, peer, message);
}

bool meetings_wind_up(struct meetings *meetings)
{
	return !colls_needed(meetings->colls) &&
	       (!meetings->legacy || legacy_hand_over(meetings->legacy));
}

void meetings_get_stats(const struct meetings *meetings,
			struct msg_stats *stats)
{
	struct links_stats links = { 0 };

	if (meetings->node->links)
		links_get_stats(meetings->node->links, &links);
	*stats = (struct msg_stats){
		.fences = meetings->fences,
		.waited = meetings->waited,
		.fabric_bytes = links.fabric_bytes,
		.tcp_bytes = links.tcp_bytes,
		.relayed_bytes = links.relayed_bytes,
		.fallbacks = links.fallbacks,
		.provider = links.provider,
	};
}
