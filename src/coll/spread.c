/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pipelined broadcast over two stripes. */
#include "coll/spread.h"

#include <errno.h>
#include <string.h>

struct spread {
	const struct team *team;
	struct blob *result;
	size_t chunk_size;
	uint32_t chunk_count;
	/* For each chunk, the bytes that are in place. */
	uint32_t *filled;
	struct branch branches[SHAPE_STRIPES];
	/* The chunks that have yet to come down each stripe. */
	uint32_t due[SHAPE_STRIPES];
};

struct spread *spread_create(const struct team *team, struct blob *result)
{
	struct spread *spread = mem_new(struct spread);

	spread->team = team;
	spread->result = result;
	spread->chunk_size =
		shape_chunk_size(&team->roster->tuning, result->len);
	spread->chunk_count = howmany(result->len, spread->chunk_size);
	spread->filled = mem_alloc(spread->chunk_count, sizeof(uint32_t));
	for (unsigned int stripe = 0; stripe < SHAPE_STRIPES; stripe++)
		spread->branches[stripe] =
			shape_stripe(stripe, team->count, team->place);
	spread->due[1] = spread->chunk_count / 2;
	spread->due[0] = spread->chunk_count - spread->due[1];
	return spread;
}

void spread_destroy(struct spread *spread)
{
	if (!spread)
		return;
	blob_unref(spread->result);
	free(spread->filled);
	free(spread);
}

static size_t chunk_len(const struct spread *spread, uint32_t index)
{
	return MIN(spread->chunk_size,
		   spread->result->len - index * spread->chunk_size);
}

static void pass_on(struct spread *spread, unsigned int stripe, uint32_t index)
{
	struct coll_header header = team_header(
		spread->team, COLL_CHUNK_0 + stripe, spread->result->len);
	struct blob *slice =
		blob_slice(spread->result, index * spread->chunk_size,
			   chunk_len(spread, index));

	header.index = index;
	team_send_down(spread->team, &spread->branches[stripe], &header, slice);
	blob_unref(slice);
	spread->due[stripe]--;
}

void spread_filled(struct spread *spread, size_t offset, size_t len)
{
	for (size_t end = offset + len; offset < end; offset += len) {
		uint32_t index = offset / spread->chunk_size;

		len = MIN(end, (index + 1) * spread->chunk_size) - offset;
		spread->filled[index] += len;
		if (spread->filled[index] == chunk_len(spread, index))
			pass_on(spread, spread->due[1] > spread->due[0], index);
	}
}

static uint32_t stripe_parent(const struct spread *spread, unsigned int stripe)
{
	return team_node(spread->team, spread->branches[stripe].parent);
}

int spread_receive(struct spread *spread, const struct coll_message *message)
{
	unsigned int stripe = message->header.type - COLL_CHUNK_0;
	uint32_t index = message->header.index;

	if (message->from != stripe_parent(spread, stripe) ||
	    !spread->due[stripe] || index >= spread->chunk_count ||
	    spread->filled[index] ||
	    message->payload_len != chunk_len(spread, index))
		return -EPROTO;

	memcpy(spread->result->data + index * spread->chunk_size,
	       message->payload, message->payload_len);
	spread->filled[index] = message->payload_len;
	pass_on(spread, stripe, index);
	return 0;
}

struct blob *spread_result(const struct spread *spread)
{
	return spread->result;
}

bool spread_is_done(const struct spread *spread)
{
	return !spread->due[0] && !spread->due[1];
}

void spread_awaited(const struct spread *spread,
		    void (*visit)(void *arg, uint32_t node), void *arg)
{
	if (!spread->team->place)
		return;
	for (unsigned int stripe = 0; stripe < SHAPE_STRIPES; stripe++)
		if (spread->due[stripe])
			visit(arg, stripe_parent(spread, stripe));
}
