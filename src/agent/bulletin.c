/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/bulletin.h"

#include <string.h>

#include "common/timer.h"

#define TEXT_BYTES_MAX 1024
/* Exits that come together are reported together. */
#define EXITS_DELAY MILLISECONDS(100)

struct bulletin {
	struct node *node;
	/* The last MESSAGE_ACTIVITY, if there has been one. */
	bool in_use, may_wait;
	/* The list of the next MESSAGE_EXITS. */
	struct writer exits;
	uint32_t exit_count;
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
	struct writer out = { 0 };
	bool in_use = false, any = false;

	for (uint32_t i = 0; i < node->rank_count && !(in_use && any); i++) {
		in_use |= node->ranks[i].state >= RANK_INITIALIZED;
		any |= may_wait(&node->ranks[i]);
	}
	if (!in_use || (bulletin->in_use && any == bulletin->may_wait))
		return;
	bulletin->in_use = true;
	bulletin->may_wait = any;
	put_u8(&out, any);
	node_send(node, LINK_HEAD, MESSAGE_ACTIVITY, &out);
}

void bulletin_failure(struct bulletin *bulletin, enum failure_kind kind,
		      const struct rank *rank, int code, unsigned flags,
		      const char *text)
{
	char *bounded = mem_check(strndup(text, TEXT_BYTES_MAX));
	struct writer out = { 0 };

	put_u32(&out, kind);
	put_u32(&out, rank ? rank->rank : 0);
	put_u32(&out, (uint32_t) code);
	put_u32(&out, flags);
	put_text(&out, bounded);
	node_send(bulletin->node, LINK_HEAD, MESSAGE_FAILURE, &out);
	free(bounded);
	/* Only now, or the head would conclude without this failure. */
	bulletin_update(bulletin);
}

void bulletin_flush(struct bulletin *bulletin)
{
	struct writer out = { 0 };

	if (!bulletin->exit_count)
		return;
	put_u32(&out, bulletin->exit_count);
	put_raw(&out, bulletin->exits.data, bulletin->exits.len);
	node_send(bulletin->node, LINK_HEAD, MESSAGE_EXITS, &out);
	bulletin->exits.len = bulletin->exit_count = 0;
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
	put_u32(&bulletin->exits, rank->rank);
	put_u32(&bulletin->exits, flags | end.flags);
	bulletin->exit_count++;
	timer_start(bulletin->exits_timer, EXITS_DELAY);
	/* It may be why srun ends the step, and must come before those deaths.
	 */
	if (bad && !bulletin->bad_exit_told)
		bulletin_flush(bulletin);
	bulletin->bad_exit_told |= bad;
}

struct bulletin *bulletin_create(struct node *node)
{
	struct bulletin *bulletin = mem_new(struct bulletin);

	bulletin->node = node;
	bulletin->exits_timer = timer_new(node->base, on_exits_due, bulletin);
	return bulletin;
}
