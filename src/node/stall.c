/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Meetings that take long. No node knows whom a collective waits for, so it
 * tells the head, which asks every node in it and says the answer once. The
 * same inquiry cancels the collective, so that all nodes give up the same one.
 */
#include "node/meeting_private.h"

#include <string.h>

#include "node/paused.h"

#define SLOW_AFTER MILLISECONDS(300)
/* How long a meeting that has timed out waits for the head to cancel it. */
#define CANCEL_WAIT SECONDS(2)

static enum status status_for(enum stall_reason reason)
{
	return reason == STALL_TIMEOUT ? STATUS_TIMEOUT :
	       reason == STALL_GONE    ? STATUS_UNREACHABLE :
					 STATUS_LIMIT;
}

static void put_collective(struct writer *out, const struct meeting *meeting)
{
	party_encode(&meeting->party, out);
	put_u32(out, meeting_id(meeting).generation);
}

/* Call party_free() whether it succeeds or not. */
static bool get_collective(struct reader *in, const struct job *job,
			   struct party *party, struct coll_id *id)
{
	party_decode(party, job, in);
	memcpy(id->name, party->name, sizeof(id->name));
	id->generation = get_u32(in);
	return reader_done(in);
}

void stall_report(struct meeting *meeting, enum stall_reason reason)
{
	struct node *node = meeting->meetings->node;
	struct writer out = { 0 };

	put_u32(&out, reason);
	put_u32(&out, reason == STALL_NOTICE ?
			      node->step->settings.number[SETTING_NOTICE] :
			      meeting->timeout);
	put_u8(&out, meeting->timeout_is_callers);
	put_collective(&out, meeting);
	node_send(node, LINK_HEAD, MESSAGE_STALLED, &out);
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
	return party_has(party, rank) && !meetings_is_dead(meetings, rank) &&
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
		    !meetings_is_dead(meetings, ranks[i]))
			return false;
	return true;
}

static void watch_awaited(void *arg, uint32_t peer)
{
	struct meeting *meeting = arg;
	struct node *node = meeting->meetings->node;
	struct writer out = { 0 };

	links_watch(node->links, peer);
	/* Its other ranks keep it in the step, but none will enter this. */
	if (meeting->party.ranks && members_are_dead(meeting, peer)) {
		put_collective(&out, meeting);
		node_send(node, peer, MESSAGE_STAND_IN, &out);
	}
}

static void note_slowness(struct meeting *meeting)
{
	struct meetings *meetings = meeting->meetings;

	if (!meeting->told_slow &&
	    !map_put(&meetings->told_slow, meeting->party.name,
		     PARTY_NAME_BYTES, meetings))
		stall_report(meeting, STALL_SLOW);
	meeting->told_slow = true;
	if (meeting->entered && !meetings->node->headless)
		colls_awaited(meetings->colls, &meeting->id, watch_awaited,
			      meeting);
}

/* The head looks for silent nodes, and we for a silent head. */
static void probe(struct meeting *meeting, usec_t now)
{
	struct node *node = meeting->meetings->node;
	usec_t silence = SECONDS(node->step->settings.number[SETTING_SILENCE]);

	if (!silence || now < meeting->probed_at + silence / 2)
		return;
	meeting->probed_at = now;
	stall_report(meeting, STALL_SILENCE);
	node->ops->overdue(node->arg, silence);
}

static bool is_over(const struct meeting *meeting)
{
	return !meeting->entered && meeting->ops->is_over &&
	       meeting->ops->is_over(meeting->arg);
}

static void check(void *arg)
{
	struct meeting *meeting = arg;
	struct node *node = meeting->meetings->node;
	uint32_t notice = node->step->settings.number[SETTING_NOTICE];
	usec_t now = deadlines_now(node->deadlines);

	if (is_over(meeting))
		return;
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

static void put_absent(struct writer *out, const struct meetings *meetings,
		       const struct party *party, const struct meeting *meeting)
{
	const struct node *node = meetings->node;
	const struct rank *named[ABSENT_NAMED_MAX];
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (!is_absent(meetings, party, meeting, rank->rank))
			continue;
		/* One that cannot come explains more than those that may yet.
		 */
		if (count < ABSENT_NAMED_MAX)
			named[count] = rank;
		else if (rank->exited || rank->state != RANK_INITIALIZED)
			named[ABSENT_NAMED_MAX - 1] = rank;
		count++;
	}
	put_u32(out, count);
	put_u32(out, MIN(count, ABSENT_NAMED_MAX));
	for (uint32_t i = 0; i < MIN(count, ABSENT_NAMED_MAX); i++) {
		enum absence absence = absence_of(named[i]);

		if (absence == ABSENCE_RUNNING && count > 1 &&
		    meetings->hidden[party->kind])
			absence = ABSENCE_UNCERTAIN;
		put_u32(out, named[i]->rank);
		put_u32(out, absence);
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

bool stall_answer_inquiry(struct meetings *meetings, struct reader *in)
{
	uint32_t number = get_u32(in);
	enum stall_reason reason = get_below(in, STALL_REASON_COUNT);
	struct writer out = { 0 };
	struct meeting *meeting;
	struct party party;
	struct coll_id id;

	if (!get_collective(in, meetings->node->job, &party, &id)) {
		party_free(&party);
		return false;
	}
	if (meetings->refresh)
		meetings->refresh(meetings->refresh_arg);
	meeting = find(meetings, &id);

	put_u32(&out, number);
	if (colls_entered(meetings->colls, &id) ||
	    (meeting && meeting->entered))
		put_u64(&out, 0); /* No rank, and an empty list. */
	else
		put_absent(&out, meetings, &party, meeting);
	node_send(meetings->node, LINK_HEAD, MESSAGE_ABSENT, &out);

	/* The head forgets that the party is needed, so it must hear again. */
	if (reason >= STALL_TIMEOUT)
		map_remove(&meetings->told_slow, party.name,
			   sizeof(party.name));
	if (reason >= STALL_TIMEOUT && meeting)
		meeting_fail(meeting, status_for(reason));
	else if (reason >= STALL_TIMEOUT)
		colls_cancel(meetings->colls, &id);
	party_free(&party);
	return true;
}

bool stall_stand_in(struct meetings *meetings, struct reader *in)
{
	struct party party;
	struct coll_id id;
	bool sound = get_collective(in, meetings->node->job, &party, &id);
	bool member = false;

	for (uint32_t i = 0; sound && i < meetings->node->rank_count; i++)
		member |= party_has(&party, meetings->node->ranks[i].rank);
	if (member &&
	    colls_next_id(meetings->colls, id.name).generation == id.generation)
		meeting_enter(meeting_open(meetings, &party, 0, NULL, NULL),
			      NULL);
	party_free(&party);
	return member;
}
