/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "coll/coll_context.h"

void coll_context_send(const struct coll_context *coll_context, uint32_t node,
		       const struct coll_header *header, struct blob *payload)
{
	struct blob *parts[] = { coll_header_encode(header), payload };

	coll_context->ops.send(coll_context->arg, node, parts,
			       payload && payload->len ? 2 : 1);
	blob_unref(parts[0]);
}

void coll_context_send_settled(const struct coll_context *coll_context,
			       uint32_t node, const struct coll_id *id,
			       struct blob *result)
{
	struct coll_header header = { COLL_SETTLED, *id, .size = result->len };

	coll_context_send(coll_context, node, &header, result);
}

void team_form(struct team *team, const uint32_t *nodes, uint32_t count)
{
	const struct coll_context *coll_context = team->coll_context;

	team_clear(team);
	team->epoch = membership_epoch(coll_context->members);
	if (!nodes && !team->epoch) {
		team->count = count;
		team->place = coll_context->self;
		return;
	}

	team->nodes = mem_alloc(count, sizeof(*team->nodes));
	for (uint32_t i = 0; i < count; i++) {
		uint32_t node = nodes ? nodes[i] : i;

		if (node == coll_context->self)
			team->place = team->count;
		if (!membership_has(coll_context->members, node, FATE_LOST))
			team->nodes[team->count++] = node;
	}
}

void team_clear(struct team *team)
{
	free(team->nodes);
	team->nodes = NULL;
	team->count = 0;
}

uint32_t team_node(const struct team *team, uint32_t place)
{
	return team->nodes ? team->nodes[place] : place;
}

struct coll_header team_header(const struct team *team,
			       enum coll_message_type type, size_t size)
{
	return (struct coll_header){
		.type = type,
		.id = team->id,
		.epoch = team->epoch,
		.size = size,
	};
}

void team_send_down(const struct team *team, const struct branch *branch,
		    const struct coll_header *header, struct blob *payload)
{
	for (uint32_t i = 0; i < branch->child_count; i++)
		coll_context_send(team->coll_context,
				  team_node(team, branch->first_child + i),
				  header, payload);
}
