/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tasks/rank_reports.h"

#include <string.h>

#include "util/timer.h"

#define TEXT_BYTES_MAX 1024
/* Exits that come together are reported together. */
#define EXITS_DELAY MILLISECONDS(100)

struct rank_reports {
	struct node *node;
	/* The last CALL_ACTIVITY, if there has been one. */
	bool in_use, may_wait;
	/* The next to be sent, with room for every rank. */
	struct msg_exits exits;
	struct timer *exits_timer;
	bool bad_exit_told;
};

static bool may_wait(const struct rank *rank)
{
	return rank->state == RANK_INITIALIZED ?
		       !rank->aborted :
		       rank->state < RANK_INITIALIZED && !rank->exited;
}

void rank_reports_update(struct rank_reports *rank_reports)
{
	struct node *node = rank_reports->node;
	bool in_use = false, any = false;

	for (uint32_t i = 0; i < node->rank_count && !(in_use && any); i++) {
		in_use |= node->ranks[i].state >= RANK_INITIALIZED;
		any |= may_wait(&node->ranks[i]);
	}
	if (!in_use || (rank_reports->in_use && any == rank_reports->may_wait))
		return;
	rank_reports->in_use = true;
	rank_reports->may_wait = any;
	rpc_tell(node->rpc, NODE_HEAD, CALL_ACTIVITY,
		 &(struct msg_flag){ any });
}

void rank_reports_failure(struct rank_reports *rank_reports,
			  enum failure_kind kind, const struct rank *rank,
			  int code, unsigned flags, const char *text)
{
	char *bounded = mem_check(strndup(text, TEXT_BYTES_MAX));

	rpc_tell(rank_reports->node->rpc, NODE_HEAD, CALL_FAILURE,
		 &(struct msg_failure){ kind, rank ? rank->rank : 0, code,
					flags, bounded });
	free(bounded);
	/* Only now, or the head would conclude without this failure. */
	rank_reports_update(rank_reports);
}

void rank_reports_flush(struct rank_reports *rank_reports)
{
	if (rank_reports->exits.count)
		rpc_tell(rank_reports->node->rpc, NODE_HEAD, CALL_EXITS,
			 &rank_reports->exits);
	rank_reports->exits.count = 0;
}

static void on_exits_due(void *arg)
{
	rank_reports_flush(arg);
}

void rank_reports_exit(struct rank_reports *rank_reports,
		       const struct rank *rank, struct rank_end end)
{
	bool bad = end.wait_status && end.wait_status != WAIT_STATUS_UNKNOWN &&
		   !rank->left;
	unsigned flags =
		(rank->state < RANK_INITIALIZED ? EXIT_NEVER_CAME : 0) |
		(bad ? EXIT_BAD : 0);

	rank_reports_update(rank_reports);
	if (!flags)
		return;
	rank_reports->exits.exits[rank_reports->exits.count++] =
		(struct task_exit){ rank->rank, flags | end.flags };
	timer_start(rank_reports->exits_timer, EXITS_DELAY);
	/* srun may end the step for it, so it goes before those deaths. */
	if (bad && !rank_reports->bad_exit_told)
		rank_reports_flush(rank_reports);
	rank_reports->bad_exit_told |= bad;
}

struct rank_reports *rank_reports_create(struct node *node)
{
	struct rank_reports *rank_reports = mem_new(struct rank_reports);

	rank_reports->node = node;
	rank_reports->exits.exits =
		mem_alloc(node->rank_count, sizeof(struct task_exit));
	rank_reports->exits_timer =
		timer_new(node->base, on_exits_due, rank_reports);
	return rank_reports;
}
