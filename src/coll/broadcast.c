/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pipelined broadcast over two stripes. */
#include "coll/broadcast.h"

#include <errno.h>
#include <string.h>

struct broadcast {
	const struct team *team;
	struct blob *result;
	size_t chunk_size;
	uint32_t chunk_count;
	/* For each chunk, the bytes that are in place. */
	uint32_t *filled;
	struct branch branches[TREE_SHAPE_STRIPES];
	/* The chunks that have yet to come down each stripe. */
	uint32_t due[TREE_SHAPE_STRIPES];
};

struct broadcast *broadcast_create(const struct team *team, struct blob *result)
{
	struct broadcast *broadcast = mem_new(struct broadcast);

	broadcast->team = team;
	broadcast->result = result;
	broadcast->chunk_size =
		tree_shape_chunk_size(&team->coll_context->tuning, result->len);
	broadcast->chunk_count = howmany(result->len, broadcast->chunk_size);
	broadcast->filled = mem_alloc(broadcast->chunk_count, sizeof(uint32_t));
	for (unsigned int stripe = 0; stripe < TREE_SHAPE_STRIPES; stripe++)
		broadcast->branches[stripe] =
			tree_shape_stripe(stripe, team->count, team->place);
	broadcast->due[1] = broadcast->chunk_count / 2;
	broadcast->due[0] = broadcast->chunk_count - broadcast->due[1];
	return broadcast;
}

void broadcast_destroy(struct broadcast *broadcast)
{
	if (!broadcast)
		return;
	blob_unref(broadcast->result);
	free(broadcast->filled);
	free(broadcast);
}

static size_t chunk_len(const struct broadcast *broadcast, uint32_t index)
{
	return MIN(broadcast->chunk_size,
		   broadcast->result->len - index * broadcast->chunk_size);
}

static void pass_on(struct broadcast *broadcast, unsigned int stripe,
		    uint32_t index)
{
	struct coll_header header = team_header(
		broadcast->team, COLL_CHUNK_0 + stripe, broadcast->result->len);
	struct blob *slice =
		blob_slice(broadcast->result, index * broadcast->chunk_size,
			   chunk_len(broadcast, index));

	header.index = index;
	team_send_down(broadcast->team, &broadcast->branches[stripe], &header,
		       slice);
	blob_unref(slice);
	broadcast->due[stripe]--;
}

void broadcast_filled(struct broadcast *broadcast, size_t offset, size_t len)
{
	for (size_t end = offset + len; offset < end; offset += len) {
		uint32_t index = offset / broadcast->chunk_size;

		len = MIN(end, (index + 1) * broadcast->chunk_size) - offset;
		broadcast->filled[index] += len;
		if (broadcast->filled[index] == chunk_len(broadcast, index))
			pass_on(broadcast,
				broadcast->due[1] > broadcast->due[0], index);
	}
}

static uint32_t stripe_parent(const struct broadcast *broadcast,
			      unsigned int stripe)
{
	return team_node(broadcast->team, broadcast->branches[stripe].parent);
}

int broadcast_receive(struct broadcast *broadcast,
		      const struct coll_message *message)
{
	unsigned int stripe = message->header.type - COLL_CHUNK_0;
	uint32_t index = message->header.index;

	if (message->from != stripe_parent(broadcast, stripe) ||
	    !broadcast->due[stripe] || index >= broadcast->chunk_count ||
	    broadcast->filled[index] ||
	    message->payload_len != chunk_len(broadcast, index))
		return -EPROTO;

	memcpy(broadcast->result->data + index * broadcast->chunk_size,
	       message->payload, message->payload_len);
	broadcast->filled[index] = message->payload_len;
	pass_on(broadcast, stripe, index);
	return 0;
}

struct blob *broadcast_result(const struct broadcast *broadcast)
{
	return broadcast->result;
}

bool broadcast_is_done(const struct broadcast *broadcast)
{
	return !broadcast->due[0] && !broadcast->due[1];
}

void broadcast_awaited(const struct broadcast *broadcast,
		       void (*visit)(void *arg, uint32_t node), void *arg)
{
	if (!broadcast->team->place)
		return;
	for (unsigned int stripe = 0; stripe < TREE_SHAPE_STRIPES; stripe++)
		if (broadcast->due[stripe])
			visit(arg, stripe_parent(broadcast, stripe));
}
