/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/bulletin.h"

#include <string.h>

#include "util/timer.h"

#define TEXT_BYTES_MAX 1024
/* Exits that come together are reported together. */
#define EXITS_DELAY MILLISECONDS(100)

struct bulletin {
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

void bulletin_update(struct bulletin *bulletin)
{
	struct node *node = bulletin->node;
	bool in_use = false, any = false;

	for (uint32_t i = 0; i < node->rank_count && !(in_use && any); i++) {
		in_use |= node->ranks[i].state >= RANK_INITIALIZED;
		any |= may_wait(&node->ranks[i]);
	}
	if (!in_use || (bulletin->in_use && any == bulletin->may_wait))
		return;
	bulletin->in_use = true;
	bulletin->may_wait = any;
	rpc_tell(node->rpc, NODE_HEAD, CALL_ACTIVITY,
		 &(struct msg_flag){ any });
}

void bulletin_failure(struct bulletin *bulletin, enum failure_kind kind,
		      const struct rank *rank, int code, unsigned flags,
		      const char *text)
{
	char *bounded = mem_check(strndup(text, TEXT_BYTES_MAX));

	rpc_tell(bulletin->node->rpc, NODE_HEAD, CALL_FAILURE,
		 &(struct msg_failure){ kind, rank ? rank->rank : 0, code,
					flags, bounded });
	free(bounded);
	/* Only now, or the head would conclude without this failure. */
	bulletin_update(bulletin);
}

void bulletin_flush(struct bulletin *bulletin)
{
	if (bulletin->exits.count)
		rpc_tell(bulletin->node->rpc, NODE_HEAD, CALL_EXITS,
			 &bulletin->exits);
	bulletin->exits.count = 0;
}

static void on_exits_due(void *arg)
{
	bulletin_flush(arg);
}

void bulletin_exit(struct bulletin *bulletin, const struct rank *rank,
		   struct rank_end end)
{
	bool bad = end.wait_status && end.wait_status != WAIT_STATUS_UNKNOWN &&
		   !rank->left;
	unsigned flags =
		(rank->state < RANK_INITIALIZED ? EXIT_NEVER_CAME : 0) |
		(bad ? EXIT_BAD : 0);

	bulletin_update(bulletin);
	if (!flags)
		return;
	bulletin->exits.exits[bulletin->exits.count++] =
		(struct task_exit){ rank->rank, flags | end.flags };
	timer_start(bulletin->exits_timer, EXITS_DELAY);
	/* srun may end the step for it, so it goes before those deaths. */
	if (bad && !bulletin->bad_exit_told)
		bulletin_flush(bulletin);
	bulletin->bad_exit_told |= bad;
}

struct bulletin *bulletin_create(struct node *node)
{
	struct bulletin *bulletin = mem_new(struct bulletin);

	bulletin->node = node;
	bulletin->exits.exits =
		mem_alloc(node->rank_count, sizeof(struct task_exit));
	bulletin->exits_timer = timer_new(node->base, on_exits_due, bulletin);
	return bulletin;
}
