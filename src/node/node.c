/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/node.h"

#include "node/deadline.h"
#include "node/meeting.h"
#include "node/rpc.h"

void node_init(struct node *node, struct event_base *base,
	       const struct step *step, const struct job *job,
	       const struct node_ops *ops, void *arg)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(job, step->node, &count);

	*node = (struct node){
		.base = base,
		.step = step,
		.job = job,
		.self = step->node,
		.ranks = mem_alloc(count, sizeof(*node->ranks)),
		.rank_count = count,
		.ops = ops,
		.arg = arg,
	};
	for (uint32_t i = 0; i < count; i++)
		node->ranks[i].rank = ranks[i];
	node->deadlines = deadlines_create(node);
	node->rpc = rpc_create(node);
	node->meetings = meetings_create(node);
}

struct rank *node_rank(const struct node *node, uint32_t rank)
{
	const struct job *job = node->job;

	if (rank >= job->rank_count || job->rank_node[rank] != node->self)
		return NULL;
	return &node->ranks[job->local_rank[rank]];
}

const char *node_name(const struct node *node)
{
	return node->job->node_names[node->self];
}

uint32_t node_timeout(const struct node *node, uint32_t seconds)
{
	return seconds ? seconds : node->step->settings.number[SETTING_TIMEOUT];
}

void node_update_busy(struct node *node)
{
	if (node->links)
		links_set_busy(node->links,
			       rpc_is_waiting(node->rpc) ||
				       meetings_are_open(node->meetings));
}

void node_send(struct node *node, uint32_t peer, enum message_type type,
	       struct writer *message)
{
	struct blob *blob = blob_from_writer(message);

	/* A failure must not wait behind data that the head relays. */
	if (!node->headless)
		(type == MESSAGE_FAILURE ? links_send_urgent : links_send)(
			node->links, peer, type, &blob, 1);
	blob_unref(blob);
}
