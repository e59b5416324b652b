/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/channel.h"

#include <errno.h>
#include <string.h>

/* A received chunk or message. */
struct piece {
	TAILQ_ENTRY(piece) entry;
	uint64_t sequence;
	uint32_t total;
	uint8_t type;
	struct blob *bytes;
};

/* A position in a list of blobs. */
struct cursor {
	struct blob *const *part;
	size_t offset;
	size_t left;
};

void channel_init(struct channel *channel)
{
	*channel = (struct channel){ 0 };
	TAILQ_INIT(&channel->complete);
	for (int i = 0; i < LANES; i++) {
		STAILQ_INIT(&channel->lanes[i].chunks);
		TAILQ_INIT(&channel->lanes[i].early);
	}
}

static void drop_first_chunk(struct channel *channel, struct lane *lane)
{
	struct chunk *chunk = STAILQ_FIRST(&lane->chunks);

	if (lane->unsent == chunk)
		lane->unsent = STAILQ_NEXT(chunk, entry);
	else
		lane->bytes_in_flight -= chunk->len;
	STAILQ_REMOVE_HEAD(&lane->chunks, entry);
	lane->acked++;
	channel->backlog -= chunk->len;
	for (size_t i = 0; i < chunk->span_count; i++)
		blob_unref(chunk->spans[i].blob);
	free(chunk);
}

static void drop_pieces(struct piece_list *list)
{
	struct piece *piece, *next;

	TAILQ_FOREACH_SAFE (piece, list, entry, next) {
		blob_unref(piece->bytes);
		free(piece);
	}
}

void channel_clear(struct channel *channel)
{
	for (int i = 0; i < LANES; i++) {
		struct lane *lane = &channel->lanes[i];

		while (!STAILQ_EMPTY(&lane->chunks))
			drop_first_chunk(channel, lane);
		drop_pieces(&lane->early);
		blob_unref(lane->partial);
	}
	drop_pieces(&channel->complete);
	channel_init(channel);
}

static struct chunk *cut_chunk(struct cursor *at)
{
	struct span spans[FRAME_SPANS_MAX];
	struct chunk *chunk;
	size_t count = 0, len = 0;

	while (at->left && len < FRAME_PAYLOAD_MAX && count < FRAME_SPANS_MAX) {
		struct blob *part = *at->part;
		size_t take =
			MIN(part->len - at->offset, FRAME_PAYLOAD_MAX - len);

		if (take)
			spans[count++] =
				(struct span){ blob_ref(part),
					       part->data + at->offset, take };
		len += take;
		at->left -= take;
		at->offset += take;
		if (at->offset == part->len) {
			at->part++;
			at->offset = 0;
		}
	}

	chunk = mem_alloc(1, sizeof(*chunk) + count * sizeof(*spans));
	chunk->len = (uint32_t) len;
	chunk->span_count = count;
	for (size_t i = 0; i < count; i++)
		chunk->spans[i] = spans[i];
	return chunk;
}

void channel_queue(struct channel *channel, enum lane_id id, uint8_t type,
		   struct blob *const *parts, size_t count)
{
	struct lane *lane = &channel->lanes[id];
	struct cursor at = { .part = parts };
	uint32_t total;

	for (size_t i = 0; i < count; i++)
		at.left += parts[i]->len;
	total = (uint32_t) at.left;
	channel->backlog += total;

	do {
		bool is_first = at.left == total;
		struct chunk *chunk = cut_chunk(&at);

		chunk->is_first = is_first;
		chunk->is_last = !at.left;
		chunk->sequence = lane->queued++;
		chunk->total = total;
		chunk->lane = id;
		chunk->type = type;
		STAILQ_INSERT_TAIL(&lane->chunks, chunk, entry);
		if (!lane->unsent)
			lane->unsent = chunk;
	} while (at.left);
}

struct chunk *channel_next(const struct channel *channel, size_t window)
{
	const struct lane *lane = &channel->lanes[LANE_URGENT];

	/* Nothing passes an urgent chunk, even one that waits for room. */
	if (!lane->unsent)
		lane = &channel->lanes[LANE_NORMAL];
	if (!lane->unsent || lane->bytes_in_flight >= window ||
	    lane->unsent->sequence - lane->acked >= CHANNEL_WINDOW_CHUNKS)
		return NULL;
	return lane->unsent;
}

void channel_mark_sent(struct channel *channel, struct chunk *chunk)
{
	struct lane *lane = &channel->lanes[chunk->lane];

	lane->unsent = STAILQ_NEXT(chunk, entry);
	lane->bytes_in_flight += chunk->len;
	lane->sent = MAX(lane->sent, chunk->sequence + 1);
}

void channel_rewind(struct channel *channel)
{
	for (int i = 0; i < LANES; i++) {
		struct lane *lane = &channel->lanes[i];

		lane->unsent = STAILQ_FIRST(&lane->chunks);
		lane->bytes_in_flight = 0;
	}
}

bool channel_acknowledge(struct channel *channel, const uint64_t *acks)
{
	bool progress = false;

	for (int i = 0; i < LANES; i++) {
		struct lane *lane = &channel->lanes[i];

		while (lane->acked < acks[i] && acks[i] <= lane->sent) {
			drop_first_chunk(channel, lane);
			progress = true;
		}
	}
	return progress;
}

bool channel_is_settled(const struct channel *channel)
{
	return STAILQ_EMPTY(&channel->lanes[LANE_NORMAL].chunks) &&
	       STAILQ_EMPTY(&channel->lanes[LANE_URGENT].chunks);
}

enum link_way channel_oldest_way(const struct channel *channel)
{
	for (int i = LANES - 1; i >= 0; i--) {
		const struct chunk *chunk =
			STAILQ_FIRST(&channel->lanes[i].chunks);

		if (chunk && chunk != channel->lanes[i].unsent)
			return chunk->way;
	}
	return LINK_WAY_NONE;
}

size_t channel_backlog(const struct channel *channel)
{
	return channel->backlog;
}

static struct piece *piece_create(const struct frame *frame, struct blob *bytes)
{
	struct piece *piece = mem_new(struct piece);

	piece->sequence = frame->sequence;
	piece->total = frame->total;
	piece->type = frame->type;
	piece->bytes = bytes;
	return piece;
}

static struct blob *keep(const uint8_t *payload, size_t len,
			 struct blob *holder)
{
	return holder ? blob_ref(holder) : blob_copy(payload, len);
}

/* Add the chunk whose turn it is to its message. */
static int absorb(struct channel *channel, struct lane *lane,
		  const struct frame *frame, const uint8_t *payload,
		  struct blob *holder)
{
	struct blob *message = NULL;

	if (!lane->partial && frame->len == frame->total) {
		message = keep(payload, frame->len, holder);
	} else {
		if (!lane->partial) {
			lane->partial = blob_create(frame->total);
			lane->filled = 0;
		}
		if (frame->total != lane->partial->len || !frame->len ||
		    frame->len > frame->total - lane->filled)
			return -EPROTO;
		memcpy(lane->partial->data + lane->filled, payload, frame->len);
		lane->filled += frame->len;
		if (lane->filled == frame->total) {
			message = lane->partial;
			lane->partial = NULL;
		}
	}

	lane->expected++;
	if (message) {
		struct piece *piece = piece_create(frame, message);

		TAILQ_INSERT_TAIL(&channel->complete, piece, entry);
	}
	return 0;
}

static int absorb_early(struct channel *channel, struct lane *lane)
{
	struct piece *piece, *next;
	int rc = 0;

	TAILQ_FOREACH_SAFE (piece, &lane->early, entry, next) {
		struct frame frame = { .type = piece->type,
				       .len = (uint32_t) piece->bytes->len,
				       .total = piece->total };

		if (rc || piece->sequence != lane->expected)
			break;
		rc = absorb(channel, lane, &frame, piece->bytes->data,
			    piece->bytes);
		TAILQ_REMOVE(&lane->early, piece, entry);
		blob_unref(piece->bytes);
		free(piece);
	}
	return rc;
}

static int hold_early(struct lane *lane, const struct frame *frame,
		      const uint8_t *payload, struct blob *holder)
{
	struct piece *before = TAILQ_LAST(&lane->early, piece_list), *piece;

	while (before && before->sequence > frame->sequence)
		before = TAILQ_PREV(before, piece_list, entry);
	if (before && before->sequence == frame->sequence)
		return -EALREADY;

	piece = piece_create(frame, keep(payload, frame->len, holder));
	if (before)
		TAILQ_INSERT_AFTER(&lane->early, before, piece, entry);
	else
		TAILQ_INSERT_HEAD(&lane->early, piece, entry);
	return 0;
}

int channel_accept(struct channel *channel, const struct frame *frame,
		   const uint8_t *payload, struct blob *holder)
{
	struct lane *lane = &channel->lanes[frame->lane];
	int rc;

	if (frame->sequence < lane->expected)
		return -EALREADY;
	if (frame->sequence - lane->expected >= CHANNEL_WINDOW_CHUNKS)
		return -EPROTO;
	if (frame->sequence > lane->expected)
		return hold_early(lane, frame, payload, holder);

	rc = absorb(channel, lane, frame, payload, holder);
	return rc ? rc : absorb_early(channel, lane);
}

struct blob *channel_take(struct channel *channel, uint8_t *type)
{
	struct piece *piece = TAILQ_FIRST(&channel->complete);
	struct blob *message;

	if (!piece)
		return NULL;
	TAILQ_REMOVE(&channel->complete, piece, entry);
	message = piece->bytes;
	*type = piece->type;
	free(piece);
	return message;
}

void channel_get_acks(const struct channel *channel, uint64_t *acks)
{
	for (int i = 0; i < LANES; i++)
		acks[i] = channel->lanes[i].expected;
}

bool channel_has_received(const struct channel *channel)
{
	return channel->lanes[LANE_NORMAL].expected ||
	       channel->lanes[LANE_URGENT].expected;
}
