/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fence/stall.h"

/* Past this, the head hears of each once more. */
#define TOLD_SLOW_MAX 256
/* How long a collective that has timed out waits for the head to cancel it. */
#define CANCEL_WAIT SECONDS(2)
#define LONE_CHECK_INTERVAL_MAX SECONDS(2)

struct stalls {
	struct node *node;
	struct colls *colls;
	/* The names of process sets that the head knows to be needed. */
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

void stalls_forget(struct stalls *stalls,
		   const uint8_t name[PROC_SET_NAME_BYTES])
{
	map_remove(&stalls->told_slow, name, PROC_SET_NAME_BYTES);
}

enum status stall_status(enum stall_reason reason)
{
	return reason == STALL_TIMEOUT ? STATUS_TIMEOUT :
	       reason == STALL_GONE    ? STATUS_UNREACHABLE :
					 STATUS_LIMIT;
}

static struct msg_stall describe(const struct rank_coll_state *rank_coll,
				 enum stall_reason reason, uint32_t seconds)
{
	return (struct msg_stall){
		.reason = reason,
		.seconds = seconds,
		.callers_timeout = rank_coll->timeout_is_callers,
		.proc_set = rank_coll->proc_set,
		.generation = rank_coll->id.generation,
		.entered = rank_coll->entered,
	};
}

void stall_report(struct stalls *stalls, struct stall *stall,
		  const struct rank_coll_state *rank_coll,
		  enum stall_reason reason)
{
	struct node *node = stalls->node;
	struct msg_stall report =
		describe(rank_coll, reason,
			 reason == STALL_NOTICE ?
				 node->step->settings.number[SETTING_NOTICE] :
				 rank_coll->timeout);

	rpc_tell(node->rpc, NODE_HEAD, CALL_STALLED, &report);
	if (reason >= STALL_TIMEOUT) {
		stall->failure = stall_status(reason);
		stall->reported_at = deadlines_now(node->deadlines);
	}
}

bool stall_awaits(const struct node *node, const struct proc_set *proc_set,
		  const struct rank_coll_state *rank_coll, uint32_t rank)
{
	return proc_set_has(proc_set, rank) &&
	       !membership_is_dead(node->members, rank) &&
	       !(rank_coll && rank_coll->has_arrived(rank_coll->arg, rank));
}

/* In recovery, a rank that exits is absent only until its death is known. */
static bool awaits_ended_rank(const struct node *node,
			      const struct rank_coll_state *rank_coll)
{
	for (uint32_t i = 0; !rank_coll->entered && i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (rank->exited && rank->state == RANK_FINALIZED &&
		    stall_awaits(node, &rank_coll->proc_set, rank_coll,
				 rank->rank))
			return true;
	}
	return false;
}

static bool members_are_dead(const struct node *node,
			     const struct proc_set *proc_set, uint32_t peer)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(node->job, peer, &count);

	for (uint32_t i = 0; i < count; i++)
		if (proc_set_has(proc_set, ranks[i]) &&
		    !membership_is_dead(node->members, ranks[i]))
			return false;
	return true;
}

struct awaiting {
	struct node *node;
	const struct rank_coll_state *rank_coll;
};

static void watch_awaited(void *arg, uint32_t peer)
{
	const struct awaiting *awaiting = arg;
	const struct rank_coll_state *rank_coll = awaiting->rank_coll;
	struct node *node = awaiting->node;

	links_watch(node->links, peer);
	/* Its other ranks keep it in the step, but none will enter this. */
	if (rank_coll->proc_set.ranks &&
	    members_are_dead(node, &rank_coll->proc_set, peer))
		rpc_tell(node->rpc, peer, CALL_STAND_IN,
			 &(struct msg_stand_in){ rank_coll->proc_set,
						 rank_coll->id.generation });
}

static void note_slowness(struct stalls *stalls, struct stall *stall,
			  const struct rank_coll_state *rank_coll)
{
	if (stalls->told_slow.count == TOLD_SLOW_MAX)
		map_clear(&stalls->told_slow, NULL);
	if (!stall->told_slow &&
	    !map_put(&stalls->told_slow, rank_coll->proc_set.name,
		     PROC_SET_NAME_BYTES, stalls))
		stall_report(stalls, stall, rank_coll, STALL_SLOW);
	stall->told_slow = true;
	if (rank_coll->entered && !stalls->node->headless)
		colls_awaited(stalls->colls, &rank_coll->id, watch_awaited,
			      &(struct awaiting){ stalls->node, rank_coll });
}

/*
 * The head looks for silent nodes, and we for a silent head. In recovery, the
 * links do that all the time.
 */
static void probe(struct stalls *stalls, struct stall *stall,
		  const struct rank_coll_state *rank_coll, usec_t now)
{
	struct node *node = stalls->node;
	usec_t silence = SECONDS(node->step->settings.number[SETTING_SILENCE]);

	if (!silence || node_recovers(node) ||
	    now < MAX(stall->probed_at, rank_coll->opened_at) + silence / 2)
		return;
	stall->probed_at = now;
	stall_report(stalls, stall, rank_coll, STALL_SILENCE);
	node->ops->overdue(node->arg, silence);
}

/* NULL unless just one local rank has arrived. */
static const struct rank *only_arrival(const struct node *node,
				       const struct rank_coll_state *rank_coll)
{
	const struct rank *only = NULL;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		if (!rank_coll->has_arrived(rank_coll->arg,
					    node->ranks[i].rank))
			continue;
		if (only)
			return NULL;
		only = &node->ranks[i];
	}
	return only;
}

/* Only the head can learn whether other tasks will bring a PMI program too. */
static void report_lone_program(const struct node *node, struct stall *stall,
				const struct rank_coll_state *rank_coll,
				usec_t now)
{
	usec_t waited = now - rank_coll->opened_at;
	struct msg_stall report = describe(rank_coll, STALL_LONE_PROGRAM,
					   (uint32_t) (waited / SECONDS(1)));
	const struct rank *rank;

	if (rank_coll->proc_set.kind != PROC_SET_PMI_START ||
	    !rank_coll->has_arrived || now < stall->lone_check_at ||
	    !(rank = only_arrival(node, rank_coll)))
		return;
	stall->lone_check_at = now + MIN(waited, LONE_CHECK_INTERVAL_MAX);
	report.used_pmix = rank->has_used_pmix;
	rpc_tell(node->rpc, NODE_HEAD, CALL_STALLED, &report);
}

bool stall_check(struct stalls *stalls, struct stall *stall,
		 const struct rank_coll_state *rank_coll)
{
	struct node *node = stalls->node;
	uint32_t notice = node->step->settings.number[SETTING_NOTICE];
	usec_t now = deadlines_now(node->deadlines);

	if (stall->failure)
		return node->headless ||
		       now >= stall->reported_at + CANCEL_WAIT;
	if (now >= rank_coll->opened_at + SECONDS(rank_coll->timeout)) {
		stall_report(stalls, stall, rank_coll, STALL_TIMEOUT);
		if (!rank_coll->timeout_is_callers)
			node->ops->overdue(node->arg, SILENCE_WHEN_NEEDED);
	} else if (awaits_ended_rank(node, rank_coll)) {
		stall_report(stalls, stall, rank_coll, STALL_GONE);
	} else if (notice && !stall->noticed &&
		   now >= rank_coll->opened_at + SECONDS(notice)) {
		stall->noticed = true;
		stall_report(stalls, stall, rank_coll, STALL_NOTICE);
	} else {
		note_slowness(stalls, stall, rank_coll);
		report_lone_program(node, stall, rank_coll, now);
		probe(stalls, stall, rank_coll, now);
	}
	return false;
}
