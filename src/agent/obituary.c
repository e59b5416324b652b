/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/obituary.h"

#include <signal.h>
#include <string.h>

#include "host/host.h"
#include "host/notify.h"
#include "util/timer.h"

/* For the head to decide, before ranks hear that a node is gone. */
#define VERDICT_WAIT SECONDS(3)

struct obituary {
	struct node *node;
	struct timer *verdict_wait;
};

static void tell_of_death(const struct node *node, const char *nspace,
			  uint32_t rank, int wait_status)
{
	if (host_need_openpmix(node->server))
		notify_death(node->server, nspace, rank, wait_status);
}

static void on_death(void *arg, const struct envelope *call)
{
	const struct node *node = ((struct obituary *) arg)->node;
	const struct msg_death *death = call->message;

	membership_mark_dead(node->members, death->rank);
	tell_of_death(node, node->job->nspace, death->rank, death->wait_status);
}

static void on_kin_deaths(void *arg, const struct envelope *call)
{
	const struct node *node = ((struct obituary *) arg)->node;
	const struct msg_kin_deaths *deaths = call->message;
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
	struct node *node = ((struct obituary *) arg)->node;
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
	const struct node *node = ((struct obituary *) arg)->node;

	for (uint32_t peer = 0; peer < node->job->node_count && !node->failing;
	     peer++)
		if (membership_has(node->members, peer, FATE_VANISHED))
			membership_mark(node->members, peer, FATE_LEFT);
}

void obituary_link_ended(struct obituary *obituary, uint32_t peer,
			 enum link_end end)
{
	bool is_sure = peer == LINK_HEAD || end == LINK_END_LEFT;

	membership_mark(obituary->node->members, peer,
			is_sure ? FATE_LEFT : FATE_VANISHED);
	if (!is_sure)
		timer_start(obituary->verdict_wait, VERDICT_WAIT);
}

struct obituary *obituary_create(struct node *node)
{
	struct obituary *obituary = mem_new(struct obituary);

	obituary->node = node;
	obituary->verdict_wait =
		timer_new(node->base, give_up_on_vanished, obituary);
	rpc_serve(node->rpc, CALL_RANK_DIED, on_death, obituary);
	rpc_serve(node->rpc, CALL_KIN_DIED, on_kin_deaths, obituary);
	rpc_serve(node->rpc, CALL_NODE_LOST, on_loss, obituary);
	return obituary;
}
