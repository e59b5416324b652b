/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/stall.h"

/* Past this, the head hears of each once more. */
#define TOLD_SLOW_MAX 256
/* How long a meeting that has timed out waits for the head to cancel it. */
#define CANCEL_WAIT SECONDS(2)
#define LONE_CHECK_INTERVAL_MAX SECONDS(2)

struct stalls {
	struct node *node;
	struct colls *colls;
	/* The names of parties that the head knows to be needed. */
	struct map told_slow;
};

struct stalls *stalls_create(struct node *node, struct colls *colls)
{
	return mem_copy(&(struct stalls){ .node = node, .colls = colls },
			sizeof(struct stalls));
}

void stalls_destroy(struct stalls *stalls)
{
	map_clear(&stalls->told_slow, NULL);
	free(stalls);
}

void stalls_forget(struct stalls *stalls, const uint8_t name[PARTY_NAME_BYTES])
{
	map_remove(&stalls->told_slow, name, PARTY_NAME_BYTES);
}

enum status stall_status(enum stall_reason reason)
{
	return reason == STALL_TIMEOUT ? STATUS_TIMEOUT :
	       reason == STALL_GONE    ? STATUS_UNREACHABLE :
					 STATUS_LIMIT;
}

static struct msg_stall describe(const struct meeting_state *meeting,
				 enum stall_reason reason, uint32_t seconds)
{
	return (struct msg_stall){
		.reason = reason,
		.seconds = seconds,
		.callers_timeout = meeting->timeout_is_callers,
		.party = meeting->party,
		.generation = meeting->id.generation,
		.entered = meeting->entered,
	};
}

void stall_report(struct stalls *stalls, struct stall *stall,
		  const struct meeting_state *meeting, enum stall_reason reason)
{
	struct node *node = stalls->node;
	struct msg_stall report =
		describe(meeting, reason,
			 reason == STALL_NOTICE ?
				 node->step->settings.number[SETTING_NOTICE] :
				 meeting->timeout);

	rpc_tell(node->rpc, NODE_HEAD, CALL_STALLED, &report);
	if (reason >= STALL_TIMEOUT) {
		stall->failure = stall_status(reason);
		stall->reported_at = deadlines_now(node->deadlines);
	}
}

bool stall_awaits(const struct node *node, const struct party *party,
		  const struct meeting_state *meeting, uint32_t rank)
{
	return party_has(party, rank) &&
	       !membership_is_dead(node->members, rank) &&
	       !(meeting && meeting->has_arrived(meeting->arg, rank));
}

/* In recovery, a rank that exits is absent only until its death is known. */
static bool awaits_ended_rank(const struct node *node,
			      const struct meeting_state *meeting)
{
	for (uint32_t i = 0; !meeting->entered && i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (rank->exited && rank->state == RANK_FINALIZED &&
		    stall_awaits(node, &meeting->party, meeting, rank->rank))
			return true;
	}
	return false;
}

static bool members_are_dead(const struct node *node, const struct party *party,
			     uint32_t peer)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(node->job, peer, &count);

	for (uint32_t i = 0; i < count; i++)
		if (party_has(party, ranks[i]) &&
		    !membership_is_dead(node->members, ranks[i]))
			return false;
	return true;
}

struct awaiting {
	struct node *node;
	const struct meeting_state *meeting;
};

static void watch_awaited(void *arg, uint32_t peer)
{
	const struct awaiting *awaiting = arg;
	const struct meeting_state *meeting = awaiting->meeting;
	struct node *node = awaiting->node;

	links_watch(node->links, peer);
	/* Its other ranks keep it in the step, but none will enter this. */
	if (meeting->party.ranks &&
	    members_are_dead(node, &meeting->party, peer))
		rpc_tell(node->rpc, peer, CALL_STAND_IN,
			 &(struct msg_stand_in){ meeting->party,
						 meeting->id.generation });
}

static void note_slowness(struct stalls *stalls, struct stall *stall,
			  const struct meeting_state *meeting)
{
	if (stalls->told_slow.count == TOLD_SLOW_MAX)
		map_clear(&stalls->told_slow, NULL);
	if (!stall->told_slow &&
	    !map_put(&stalls->told_slow, meeting->party.name, PARTY_NAME_BYTES,
		     stalls))
		stall_report(stalls, stall, meeting, STALL_SLOW);
	stall->told_slow = true;
	if (meeting->entered && !stalls->node->headless)
		colls_awaited(stalls->colls, &meeting->id, watch_awaited,
			      &(struct awaiting){ stalls->node, meeting });
}

/*
 * The head looks for silent nodes, and we for a silent head. In recovery, the
 * links do that all the time.
 */
static void probe(struct stalls *stalls, struct stall *stall,
		  const struct meeting_state *meeting, usec_t now)
{
	struct node *node = stalls->node;
	usec_t silence = SECONDS(node->step->settings.number[SETTING_SILENCE]);

	if (!silence || node_recovers(node) ||
	    now < MAX(stall->probed_at, meeting->opened_at) + silence / 2)
		return;
	stall->probed_at = now;
	stall_report(stalls, stall, meeting, STALL_SILENCE);
	node->ops->overdue(node->arg, silence);
}

/* NULL unless just one local rank has arrived. */
static const struct rank *only_arrival(const struct node *node,
				       const struct meeting_state *meeting)
{
	const struct rank *only = NULL;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		if (!meeting->has_arrived(meeting->arg, node->ranks[i].rank))
			continue;
		if (only)
			return NULL;
		only = &node->ranks[i];
	}
	return only;
}

/* Only the head can learn whether other tasks will bring a PMI program too. */
static void report_lone_program(const struct node *node, struct stall *stall,
				const struct meeting_state *meeting, usec_t now)
{
	usec_t waited = now - meeting->opened_at;
	struct msg_stall report = describe(meeting, STALL_LONE_PROGRAM,
					   (uint32_t) (waited / SECONDS(1)));
	const struct rank *rank;

	if (meeting->party.kind != PARTY_PMI_START || !meeting->has_arrived ||
	    now < stall->lone_check_at || !(rank = only_arrival(node, meeting)))
		return;
	stall->lone_check_at = now + MIN(waited, LONE_CHECK_INTERVAL_MAX);
	report.used_pmix = rank->has_used_pmix;
	rpc_tell(node->rpc, NODE_HEAD, CALL_STALLED, &report);
}

bool stall_check(struct stalls *stalls, struct stall *stall,
		 const struct meeting_state *meeting)
{
	struct node *node = stalls->node;
	uint32_t notice = node->step->settings.number[SETTING_NOTICE];
	usec_t now = deadlines_now(node->deadlines);

	if (stall->failure)
		return node->headless ||
		       now >= stall->reported_at + CANCEL_WAIT;
	if (now >= meeting->opened_at + SECONDS(meeting->timeout)) {
		stall_report(stalls, stall, meeting, STALL_TIMEOUT);
		if (!meeting->timeout_is_callers)
			node->ops->overdue(node->arg, SILENCE_WHEN_NEEDED);
	} else if (awaits_ended_rank(node, meeting)) {
		stall_report(stalls, stall, meeting, STALL_GONE);
	} else if (notice && !stall->noticed &&
		   now >= meeting->opened_at + SECONDS(notice)) {
		stall->noticed = true;
		stall_report(stalls, stall, meeting, STALL_NOTICE);
	} else {
		note_slowness(stalls, stall, meeting);
		report_lone_program(node, stall, meeting, now);
		probe(stalls, stall, meeting, now);
	}
	return false;
}
