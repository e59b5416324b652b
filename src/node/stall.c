/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Meetings that take long. No node knows whom a collective waits for, so it
 * tells the head, which asks every node in it and says the answer once. The
 * same inquiry cancels the collective, so that all nodes give up the same one.
 */
#include "node/meeting_private.h"

#include <string.h>

#include "node/meeting.h"
#include "util/process_state.h"

#define SLOW_AFTER MILLISECONDS(300)
/* Past this, the head hears of each once more. */
#define TOLD_SLOW_MAX 256
/* How long a meeting that has timed out waits for the head to cancel it. */
#define CANCEL_WAIT SECONDS(2)
#define LONE_CHECK_INTERVAL_MAX SECONDS(2)

static enum status status_for(enum stall_reason reason)
{
	return reason == STALL_TIMEOUT ? STATUS_TIMEOUT :
	       reason == STALL_GONE    ? STATUS_UNREACHABLE :
					 STATUS_LIMIT;
}

static struct coll_id id_of(const struct party *party, uint32_t generation)
{
	struct coll_id id = { .generation = generation };

	memcpy(id.name, party->name, sizeof(id.name));
	return id;
}

void stall_report(struct meeting *meeting, enum stall_reason reason)
{
	struct node *node = meeting->meetings->node;
	struct msg_stall stall = {
		.reason = reason,
		.seconds = reason == STALL_NOTICE ?
				   node->step->settings.number[SETTING_NOTICE] :
				   meeting->timeout,
		.callers_timeout = meeting->timeout_is_callers,
		.party = meeting->party,
		.generation = meeting_id(meeting).generation,
		.entered = meeting->entered,
	};

	rpc_tell(node->rpc, NODE_HEAD, CALL_STALLED, &stall);
	if (reason >= STALL_TIMEOUT) {
		meeting->failure = status_for(reason);
		meeting->stalled_at = deadlines_now(node->deadlines);
	}
}

void meeting_give_up(struct meeting *meeting)
{
	if (!meeting->failure)
		stall_report(meeting, STALL_GONE);
}

/* `meeting` is NULL if no local member has arrived. */
static bool is_absent(const struct meetings *meetings,
		      const struct party *party, const struct meeting *meeting,
		      uint32_t rank)
{
	return party_has(party, rank) &&
	       !membership_is_dead(meetings->node->members, rank) &&
	       !(meeting && meeting->ops->has_arrived(meeting->arg, rank));
}

/* In recovery, a rank that exits is absent only until its death is known. */
static bool awaits_ended_rank(const struct meeting *meeting)
{
	const struct node *node = meeting->meetings->node;

	for (uint32_t i = 0; !meeting->entered && i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (rank->exited && rank->state == RANK_FINALIZED &&
		    is_absent(meeting->meetings, &meeting->party, meeting,
			      rank->rank))
			return true;
	}
	return false;
}

static bool members_are_dead(const struct meeting *meeting, uint32_t peer)
{
	const struct meetings *meetings = meeting->meetings;
	uint32_t count;
	const uint32_t *ranks =
		job_node_ranks(meetings->node->job, peer, &count);

	for (uint32_t i = 0; i < count; i++)
		if (party_has(&meeting->party, ranks[i]) &&
		    !membership_is_dead(meetings->node->members, ranks[i]))
			return false;
	return true;
}

static void watch_awaited(void *arg, uint32_t peer)
{
	struct meeting *meeting = arg;
	struct node *node = meeting->meetings->node;

	links_watch(node->links, peer);
	/* Its other ranks keep it in the step, but none will enter this. */
	if (meeting->party.ranks && members_are_dead(meeting, peer))
		rpc_tell(node->rpc, peer, CALL_STAND_IN,
			 &(struct msg_stand_in){ meeting->party,
						 meeting->id.generation });
}

static void note_slowness(struct meeting *meeting)
{
	struct meetings *meetings = meeting->meetings;

	if (meetings->told_slow.count == TOLD_SLOW_MAX)
		map_clear(&meetings->told_slow, NULL);
	if (!meeting->told_slow &&
	    !map_put(&meetings->told_slow, meeting->party.name,
		     PARTY_NAME_BYTES, meetings))
		stall_report(meeting, STALL_SLOW);
	meeting->told_slow = true;
	if (meeting->entered && !meetings->node->headless)
		colls_awaited(meetings->colls, &meeting->id, watch_awaited,
			      meeting);
}

/*
 * The head looks for silent nodes, and we for a silent head. In recovery, the
 * links do that all the time.
 */
static void probe(struct meeting *meeting, usec_t now)
{
	struct node *node = meeting->meetings->node;
	usec_t silence = SECONDS(node->step->settings.number[SETTING_SILENCE]);

	if (!silence || node_recovers(node) ||
	    now < meeting->probed_at + silence / 2)
		return;
	meeting->probed_at = now;
	stall_report(meeting, STALL_SILENCE);
	node->ops->overdue(node->arg, silence);
}

/* NULL unless just one local rank has arrived. */
static const struct rank *only_arrival(const struct meeting *meeting)
{
	const struct node *node = meeting->meetings->node;
	const struct rank *only = NULL;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		if (!meeting->ops->has_arrived(meeting->arg,
					       node->ranks[i].rank))
			continue;
		if (only)
			return NULL;
		only = &node->ranks[i];
	}
	return only;
}

/* Only the head can learn whether other tasks will bring a PMI program too. */
static void report_lone_program(struct meeting *meeting, usec_t now)
{
	usec_t waited = now - meeting->opened_at;
	const struct rank *rank;

	if (meeting->party.kind != PARTY_PMI_START || !meeting->ops ||
	    now < meeting->lone_check_at || !(rank = only_arrival(meeting)))
		return;
	meeting->lone_check_at = now + MIN(waited, LONE_CHECK_INTERVAL_MAX);
	rpc_tell(meeting->meetings->node->rpc, NODE_HEAD, CALL_STALLED,
		 &(struct msg_stall){
			 .reason = STALL_LONE_PROGRAM,
			 .seconds = (uint32_t) (waited / SECONDS(1)),
			 .party = meeting->party,
			 .generation = meeting_id(meeting).generation,
			 .entered = meeting->entered,
			 .used_pmix = rank->has_used_pmix });
}

static void check(void *arg)
{
	struct meeting *meeting = arg;
	struct node *node = meeting->meetings->node;
	uint32_t notice = node->step->settings.number[SETTING_NOTICE];
	usec_t now = deadlines_now(node->deadlines);

	if (meeting->failure) {
		if (node->headless ||
		    now >= meeting->stalled_at + CANCEL_WAIT) {
			meeting_fail(meeting, meeting->failure);
			return;
		}
	} else if (now >= meeting->opened_at + SECONDS(meeting->timeout)) {
		stall_report(meeting, STALL_TIMEOUT);
		if (!meeting->timeout_is_callers)
			node->ops->overdue(node->arg, SILENCE_WHEN_NEEDED);
	} else if (awaits_ended_rank(meeting)) {
		stall_report(meeting, STALL_GONE);
	} else if (notice && !meeting->noticed &&
		   now >= meeting->opened_at + SECONDS(notice)) {
		meeting->noticed = true;
		stall_report(meeting, STALL_NOTICE);
	} else {
		note_slowness(meeting);
		report_lone_program(meeting, now);
		probe(meeting, now);
	}
	deadline_start(node->deadlines, &meeting->watch, 0, check, meeting);
}

void stall_watch(struct meeting *meeting)
{
	deadline_start(meeting->meetings->node->deadlines, &meeting->watch,
		       SLOW_AFTER, check, meeting);
}

static enum absence absence_of(const struct rank *rank)
{
	if (rank->exited)
		return ABSENCE_EXITED;
	if (rank->state == RANK_NOT_STARTED)
		return ABSENCE_NOT_STARTED;
	if (process_is_paused(rank->pid))
		return ABSENCE_STOPPED;
	if (rank->left)
		return ABSENCE_LEFT;
	return rank->state == RANK_STARTED   ? ABSENCE_NO_INIT :
	       rank->state == RANK_FINALIZED ? ABSENCE_FINALIZED :
					       ABSENCE_RUNNING;
}

static void find_absent(struct msg_absent *absent,
			const struct meetings *meetings,
			const struct party *party,
			const struct meeting *meeting)
{
	const struct node *node = meetings->node;
	const struct rank *named[ABSENT_NAMED_MAX];
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (!is_absent(meetings, party, meeting, rank->rank))
			continue;
		absent->any_uses_pmix |=
			rank->connection_count && !rank->uses_pmi;
		/* One that cannot come explains more than the rest. */
		if (count < ABSENT_NAMED_MAX)
			named[count] = rank;
		else if (rank->exited || rank->state != RANK_INITIALIZED)
			named[ABSENT_NAMED_MAX - 1] = rank;
		count++;
	}
	absent->count = count;
	absent->named_count = MIN(count, ABSENT_NAMED_MAX);
	for (uint32_t i = 0; i < absent->named_count; i++)
		absent->named[i] = (struct absentee){ named[i]->rank,
						      absence_of(named[i]) };
}

static void find_finalising(struct msg_absent *absent, const struct node *node,
			    const struct party *party)
{
	for (uint32_t i = 0; party->kind == PARTY_FENCE && !party->ranks &&
			     !absent->any_finalising && i < node->rank_count;
	     i++) {
		absent->any_finalising = node->ranks[i].is_finalising;
		absent->finalising = node->ranks[i].rank;
	}
}

static struct meeting *find(const struct meetings *meetings,
			    const struct coll_id *wanted)
{
	struct meeting *meeting;

	TAILQ_FOREACH (meeting, &meetings->open, entry)
		if (!memcmp(meeting->party.name, wanted->name,
			    COLL_NAME_BYTES) &&
		    meeting_id(meeting).generation == wanted->generation)
			return meeting;
	return NULL;
}

static void on_inquiry(void *arg, const struct envelope *call)
{
	struct meetings *meetings = arg;
	struct msg_stall *stall = call->message;
	struct coll_id id = id_of(&stall->party, stall->generation);
	struct absentee named[ABSENT_NAMED_MAX];
	struct msg_absent absent = { .named = named };
	struct meeting *meeting;

	if (!party_restore(&stall->party, meetings->node->job)) {
		rpc_reject(meetings->node->rpc, call);
		return;
	}
	meeting = find(meetings, &id);
	if (!colls_entered(meetings->colls, &id) &&
	    !(meeting && meeting->entered))
		find_absent(&absent, meetings, &stall->party, meeting);
	find_finalising(&absent, meetings->node, &stall->party);
	rpc_reply(meetings->node->rpc, &call->from, CALL_INQUIRE, &absent);
	if (stall->reason < STALL_TIMEOUT)
		return;

	/* The head forgets that the party is needed, so it must hear again. */
	map_remove(&meetings->told_slow, id.name, sizeof(id.name));
	if (meeting)
		meeting_fail(meeting, status_for(stall->reason));
	else
		colls_cancel(meetings->colls, &id);
}

static void on_stand_in(void *arg, const struct envelope *call)
{
	struct meetings *meetings = arg;
	const struct node *node = meetings->node;
	struct msg_stand_in *asked = call->message;
	bool sound = party_restore(&asked->party, node->job), member = false;

	for (uint32_t i = 0; sound && i < node->rank_count; i++)
		member |= party_has(&asked->party, node->ranks[i].rank);
	if (!member)
		rpc_reject(node->rpc, call);
	else if (colls_next_id(meetings->colls, asked->party.name).generation ==
		 asked->generation)
		meeting_enter(
			meeting_open(meetings, &asked->party, 0, NULL, NULL),
			NULL);
}

void stall_serve(struct meetings *meetings)
{
	rpc_serve(meetings->node->rpc, CALL_INQUIRE, on_inquiry, meetings);
	rpc_serve(meetings->node->rpc, CALL_STAND_IN, on_stand_in, meetings);
}
