/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/snapshot.h"

#include <string.h>
#include <time.h>

#include "fence/rank_coll.h"
#include "node/names.h"
#include "util/process_state.h"
#include "util/timer.h"

/* Over which the use of CPU is taken. A younger wait is not worth a line. */
#define SAMPLE MILLISECONDS(200)

struct snapshot {
	struct node *node;
	struct timer *timer;
	struct caller caller;
	/* By local rank; NULL unless a sample is being taken. */
	usec_t *cpu_before;
	usec_t began_at;
};

static usec_t cpu_time(const struct rank *rank)
{
	struct timespec used;
	clockid_t clock;

	if (!rank->pid || rank->exited ||
	    clock_getcpuclockid(node_rank_process(rank), &clock) ||
	    clock_gettime(clock, &used))
		return 0;
	return SECONDS(used.tv_sec) + (usec_t) used.tv_nsec / 1000;
}

static enum activity activity_of(const struct rank *rank)
{
	static const enum activity by_state[] = {
		[RANK_NOT_STARTED] = ACTIVITY_NOT_STARTED,
		[RANK_STARTED] = ACTIVITY_STARTED,
		[RANK_INITIALIZED] = ACTIVITY_INITIALISED,
		[RANK_FINALIZED] = ACTIVITY_FINALISED,
	};

	if (rank->exited)
		return ACTIVITY_EXITED;
	if (rank->pid && process_is_paused(node_rank_process(rank)))
		return ACTIVITY_STOPPED;
	if (rank->held)
		return ACTIVITY_HELD;
	return rank->left && rank->state == RANK_FINALIZED ?
		       ACTIVITY_LEFT :
		       by_state[rank->state];
}

static void add_ranks(struct msg_snapshot *shot,
		      const struct snapshot *snapshot)
{
	const struct node *node = snapshot->node;
	usec_t span = MAX(clock_now() - snapshot->began_at, 1);

	shot->rank_count = node->rank_count;
	shot->ranks = mem_alloc(node->rank_count, sizeof(*shot->ranks));
	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];
		usec_t before = snapshot->cpu_before[i],
		       used = MAX(cpu_time(rank), before) - before;

		shot->ranks[i] = (struct rank_status){
			.pid = (uint32_t) node_rank_process(rank),
			.activity = activity_of(rank),
			.wait_status = rank->wait_status,
			.cpu_percent =
				(uint16_t) MIN(used * 100 / span, UINT16_MAX),
		};
	}
}

/* NULL if it is not to be shown. */
static struct node_wait *add_wait(struct msg_snapshot *shot,
				  const struct node *node, usec_t began_at)
{
	usec_t age = deadlines_now(node->deadlines) - began_at;

	if (age < SAMPLE || shot->wait_count == WAITS_SHOWN_MAX)
		return NULL;
	shot->waits[shot->wait_count] = (struct node_wait){
		.seconds = (uint32_t) (age / SECONDS(1)),
		.arrived = mem_alloc(node->rank_count, sizeof(uint32_t)),
	};
	return &shot->waits[shot->wait_count++];
}

static void add_rank_coll(struct msg_snapshot *shot, const struct node *node,
			  const struct rank_coll_state *rank_coll)
{
	const struct proc_set *proc_set = &rank_coll->proc_set;
	struct node_wait *wait = add_wait(shot, node, rank_coll->opened_at);

	for (uint32_t i = 0; i < node->rank_count; i++) {
		uint32_t rank = node->ranks[i].rank;

		if (!proc_set_has(proc_set, rank) ||
		    membership_is_dead(node->members, rank) ||
		    !(rank_coll->entered ||
		      rank_coll->has_arrived(rank_coll->arg, rank)))
			continue;
		if (shot->ranks[i].activity == ACTIVITY_INITIALISED ||
		    shot->ranks[i].activity == ACTIVITY_STARTED)
			shot->ranks[i].activity = ACTIVITY_WAITING;
		if (wait)
			wait->arrived[wait->count++] = rank;
	}
	if (!wait)
		return;
	memcpy(wait->name, proc_set->name, sizeof(wait->name));
	wait->generation = rank_coll->id.generation;
	wait->kind = proc_set->kind;
	wait->is_whole_job = !proc_set->ranks;
	wait->subject = proc_set->other_count ? proc_set->others[0] : "";
}

static void add_lookup(struct msg_snapshot *shot, const struct node *node,
		       const struct lookup *lookup)
{
	struct node_wait *wait = shot->waits, *end = wait + shot->wait_count;

	while (wait < end && (wait->kind != WAIT_LOOKUP ||
			      strcmp(wait->subject, lookup->key) != 0))
		wait++;
	if (wait == end && !(wait = add_wait(shot, node, lookup->began_at)))
		return;
	wait->kind = WAIT_LOOKUP;
	wait->subject = lookup->key;
	if (wait->count < node->rank_count)
		wait->arrived[wait->count++] = lookup->rank;
}

static void finish(void *arg)
{
	struct snapshot *snapshot = arg;
	const struct node *node = snapshot->node;
	const struct rank_colls *rank_colls = node->rank_colls;
	struct msg_snapshot shot = {
		.waits = mem_alloc(WAITS_SHOWN_MAX, sizeof(*shot.waits)),
		.times = node_start_times(node),
	};
	struct rank_coll *rank_coll = NULL;
	const struct lookup *lookup;

	add_ranks(&shot, snapshot);
	while ((rank_coll = rank_colls_next(rank_colls, rank_coll)))
		add_rank_coll(&shot, node, rank_coll_state(rank_coll));
	LIST_FOREACH (lookup, &node->lookups, entry)
		add_lookup(&shot, node, lookup);
	rank_colls_get_stats(rank_colls, &shot.stats);
	rpc_reply(node->rpc, &snapshot->caller, CALL_SNAPSHOT, &shot);
	record_free(TYPE_OF(msg_snapshot), &shot);
	free(snapshot->cpu_before);
	snapshot->cpu_before = NULL;
}

/* The head takes one at a time, so an earlier caller has given up. */
static void begin(void *arg, const struct envelope *call)
{
	struct snapshot *snapshot = arg;
	const struct node *node = snapshot->node;

	snapshot->caller = call->from;
	if (snapshot->cpu_before)
		return;
	snapshot->cpu_before = mem_alloc(node->rank_count, sizeof(usec_t));
	snapshot->began_at = clock_now();
	for (uint32_t i = 0; i < node->rank_count; i++)
		snapshot->cpu_before[i] = cpu_time(&node->ranks[i]);
	timer_start(snapshot->timer, SAMPLE);
}

static void on_members_wanted(void *arg, const struct envelope *call)
{
	const struct msg_proc_set_name *wanted = call->message;
	const struct node *node = arg;
	const struct rank_coll *rank_coll = NULL;

	while ((rank_coll = rank_colls_next(node->rank_colls, rank_coll))) {
		if (!memcmp(rank_coll_proc_set(rank_coll)->name, wanted->name,
			    sizeof(wanted->name))) {
			rpc_reply(node->rpc, &call->from, CALL_MEMBERS,
				  rank_coll_proc_set(rank_coll));
			return;
		}
	}
	rpc_refuse(node->rpc, &call->from, STATUS_NOT_FOUND);
}

struct snapshot *snapshot_create(struct node *node)
{
	struct snapshot *snapshot = mem_new(struct snapshot);

	snapshot->node = node;
	snapshot->timer = timer_new(node->base, finish, snapshot);
	rpc_serve(node->rpc, CALL_SNAPSHOT, begin, snapshot);
	rpc_serve(node->rpc, CALL_MEMBERS, on_members_wanted, node);
	return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	timer_free(snapshot->timer);
	free(snapshot->cpu_before);
	free(snapshot);
}
