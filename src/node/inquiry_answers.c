/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/inquiry_answers.h"

#include <string.h>

#include "node/meeting.h"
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
			const struct party *party,
			const struct meeting_state *meeting)
{
	const struct rank *named[ABSENT_NAMED_MAX];
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (!stall_awaits(node, party, meeting, rank->rank))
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

static void on_inquiry(void *arg, const struct envelope *call)
{
	struct node *node = arg;
	struct msg_stall *stall = call->message;
	struct coll_id id = { .generation = stall->generation };
	struct absentee named[ABSENT_NAMED_MAX];
	struct msg_absent absent = { .named = named };
	struct meeting *meeting;

	if (!party_restore(&stall->party, node->job)) {
		rpc_reject(node->rpc, call);
		return;
	}
	memcpy(id.name, stall->party.name, sizeof(id.name));
	meeting = meetings_find(node->meetings, &id);
	if (!meetings_have_entered(node->meetings, &id))
		find_absent(&absent, node, &stall->party,
			    meeting ? meeting_state(meeting) : NULL);
	find_finalising(&absent, node, &stall->party);
	rpc_reply(node->rpc, &call->from, CALL_INQUIRE, &absent);
	if (stall->reason >= STALL_TIMEOUT)
		meetings_cancel(node->meetings, &id,
				stall_status(stall->reason));
}

static void on_stand_in(void *arg, const struct envelope *call)
{
	struct node *node = arg;
	struct msg_stand_in *asked = call->message;
	bool sound = party_restore(&asked->party, node->job), member = false;

	for (uint32_t i = 0; sound && i < node->rank_count; i++)
		member |= party_has(&asked->party, node->ranks[i].rank);
	if (member)
		meetings_stand_in(node->meetings, &asked->party,
				  asked->generation);
	else
		rpc_reject(node->rpc, call);
}

void inquiry_answers_serve(struct node *node)
{
	rpc_serve(node->rpc, CALL_INQUIRE, on_inquiry, node);
	rpc_serve(node->rpc, CALL_STAND_IN, on_stand_in, node);
}
