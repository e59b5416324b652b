/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "coll/roster.h"

void roster_send(const struct roster *roster, uint32_t node,
		 const struct coll_header *header, struct blob *payload)
{
	struct blob *parts[] = { coll_header_encode(header), payload };

	roster->ops.send(roster->arg, node, parts,
			 payload && payload->len ? 2 : 1);
	blob_unref(parts[0]);
}

void roster_send_settled(const struct roster *roster, uint32_t node,
			 const struct coll_id *id, struct blob *result)
{
	struct coll_header header = { COLL_SETTLED, *id, .size = result->len };

	roster_send(roster, node, &header, result);
}

void team_form(struct team *team, const uint32_t *nodes, uint32_t count)
{
	const struct roster *roster = team->roster;

	team_clear(team);
	team->epoch = membership_epoch(roster->members);
	if (!nodes && !team->epoch) {
		team->count = count;
		team->place = roster->self;
		return;
	}

	team->nodes = mem_alloc(count, sizeof(*team->nodes));
	for (uint32_t i = 0; i < count; i++) {
		uint32_t node = nodes ? nodes[i] : i;

		if (node == roster->self)
			team->place = team->count;
		if (!membership_has(roster->members, node, FATE_LOST))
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
		roster_send(team->roster,
			    team_node(team, branch->first_child + i), header,
			    payload);
}
