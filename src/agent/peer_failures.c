/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/peer_failures.h"

#include <signal.h>
#include <string.h>

#include "host/host.h"
#include "host/notify.h"
#include "util/timer.h"

/* For the head to decide, before ranks hear that a node is gone. */
#define STEP_END_WAIT SECONDS(3)

struct peer_failures {
	struct node *node;
	struct timer *step_end_wait;
};

static void tell_of_death(const struct node *node, const char *nspace,
			  uint32_t rank, int wait_status)
{
	if (host_need_openpmix(node->server))
		notify_death(node->server, nspace, rank, wait_status);
}

static void on_death(void *arg, const struct envelope *call)
{
	const struct node *node = ((struct peer_failures *) arg)->node;
	const struct msg_death *death = call->message;

	membership_mark_dead(node->members, death->rank);
	tell_of_death(node, node->job->nspace, death->rank, death->wait_status);
}

static void on_kin_deaths(void *arg, const struct envelope *call)
{
	const struct node *node = ((struct peer_failures *) arg)->node;
	const struct msg_session_deaths *deaths = call->message;
	const char *nspace = call->from.address.nspace;

	if (!node_recovers(node) || !strcmp(nspace, node->job->nspace))
		return;
	for (uint32_t i = 0; i < deaths->count; i++)
		tell_of_death(node, nspace, deaths->ranks[i],
			      deaths->wait_status);
}

/* The ranks hear of each death before a collective ends without the node. */
static void ban(struct node *node, uint32_t lost)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(node->job, lost, &count);

	for (uint32_t i = 0; i < count; i++)
		if (membership_mark_dead(node->members, ranks[i]))
			tell_of_death(node, node->job->nspace, ranks[i],
				      SIGKILL);
	links_ban(node->links, lost);
	membership_mark(node->members, lost, FATE_BANNED);
}

static void on_loss(void *arg, const struct envelope *call)
{
	struct node *node = ((struct peer_failures *) arg)->node;
	const struct msg_loss *loss = call->message;
	bool is_news = !membership_has(node->members, loss->node, FATE_LOST);

	if (call->from.address.node != NODE_HEAD ||
	    loss->epoch != membership_epoch(node->members) + is_news) {
		rpc_reject(node->rpc, call);
		return;
	}
	if (loss->is_down && is_news && loss->node != node->self &&
	    host_need_openpmix(node->server))
		notify_node_down(node->server, loss->node);
	if (loss->is_banned && loss->node != node->self)
		ban(node, loss->node);
	membership_mark(node->members, loss->node, FATE_LOST);
}

/* The step goes on, so their ranks had ended, but not all was passed on. */
static void give_up_on_vanished(void *arg)
{
	const struct node *node = ((struct peer_failures *) arg)->node;

	for (uint32_t peer = 0; peer < node->job->node_count && !node->failing;
	     peer++)
		if (membership_has(node->members, peer, FATE_VANISHED))
			membership_mark(node->members, peer, FATE_LEFT);
}

void peer_failures_link_ended(struct peer_failures *peer_failures,
			      uint32_t peer, enum link_end end)
{
	bool is_sure = peer == LINK_HEAD || end == LINK_END_LEFT;

	membership_mark(peer_failures->node->members, peer,
			is_sure ? FATE_LEFT : FATE_VANISHED);
	if (!is_sure)
		timer_start(peer_failures->step_end_wait, STEP_END_WAIT);
}

struct peer_failures *peer_failures_create(struct node *node)
{
	struct peer_failures *peer_failures = mem_new(struct peer_failures);

	peer_failures->node = node;
	peer_failures->step_end_wait =
		timer_new(node->base, give_up_on_vanished, peer_failures);
	rpc_serve(node->rpc, CALL_RANK_DIED, on_death, peer_failures);
	rpc_serve(node->rpc, CALL_SESSION_RANKS_DIED, on_kin_deaths,
		  peer_failures);
	rpc_serve(node->rpc, CALL_NODE_LOST, on_loss, peer_failures);
	return peer_failures;
}
