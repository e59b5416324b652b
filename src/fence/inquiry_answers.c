/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fence/inquiry_answers.h"

#include <string.h>

#include "fence/rank_coll.h"
#include "util/process_state.h"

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

static void find_absent(struct msg_absent *absent, const struct node *node,
			const struct proc_set *proc_set,
			const struct rank_coll_state *rank_coll)
{
	const struct rank *named[ABSENT_NAMED_MAX];
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (!stall_awaits(node, proc_set, rank_coll, rank->rank))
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
		absent->named[i] =
			(struct missing_rank){ named[i]->rank,
					       absence_of(named[i]) };
}

static void find_finalising(struct msg_absent *absent, const struct node *node,
			    const struct proc_set *proc_set)
{
	for (uint32_t i = 0;
	     proc_set->kind == PROC_SET_FENCE && !proc_set->ranks &&
	     !absent->any_finalising && i < node->rank_count;
	     i++) {
		absent->any_finalising = node->ranks[i].is_finalising;
		absent->finalising = node->ranks[i].rank;
	}
}

static void on_inquiry(void *arg, const struct envelope *call)
{
	struct node *node = arg;
	struct msg_stall *stall = call->message;
	struct coll_id id = { .generation = stall->generation };
	struct missing_rank named[ABSENT_NAMED_MAX];
	struct msg_absent absent = { .named = named };
	struct rank_coll *rank_coll;

	if (!proc_set_restore(&stall->proc_set, node->job)) {
		rpc_reject(node->rpc, call);
		return;
	}
	memcpy(id.name, stall->proc_set.name, sizeof(id.name));
	rank_coll = rank_colls_find(node->rank_colls, &id);
	if (!rank_colls_have_entered(node->rank_colls, &id))
		find_absent(&absent, node, &stall->proc_set,
			    rank_coll ? rank_coll_state(rank_coll) : NULL);
	find_finalising(&absent, node, &stall->proc_set);
	rpc_reply(node->rpc, &call->from, CALL_INQUIRE, &absent);
	if (stall->reason >= STALL_TIMEOUT)
		rank_colls_cancel(node->rank_colls, &id,
				  stall_status(stall->reason));
}

static void on_stand_in(void *arg, const struct envelope *call)
{
	struct node *node = arg;
	struct msg_stand_in *asked = call->message;
	bool sound = proc_set_restore(&asked->proc_set, node->job),
	     member = false;

	for (uint32_t i = 0; sound && i < node->rank_count; i++)
		member |= proc_set_has(&asked->proc_set, node->ranks[i].rank);
	if (member)
		rank_colls_stand_in(node->rank_colls, &asked->proc_set,
				    asked->generation);
	else
		rpc_reject(node->rpc, call);
}

void inquiry_answers_serve(struct node *node)
{
	rpc_serve(node->rpc, CALL_INQUIRE, on_inquiry, node);
	rpc_serve(node->rpc, CALL_STAND_IN, on_stand_in, node);
}
