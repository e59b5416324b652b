/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The ordered, exactly-once part of a link, with no I/O or clock. It cuts
 * messages into numbered chunks and keeps those until they are acknowledged;
 * and it puts together chunks that arrive in any order, any number of times.
 */
#ifndef PMIX_FAB_CHANNEL_H
#define PMIX_FAB_CHANNEL_H

#include "link/frame.h"

/* Chunks of one lane that may be sent and not yet acknowledged. */
#define CHANNEL_WINDOW_CHUNKS 256

struct chunk {
	STAILQ_ENTRY(chunk) entry;
	uint64_t sequence;
	uint32_t len, total;
	enum lane_id lane;
	uint8_t type;
	/* Of its message. */
	bool is_first, is_last;
	/* The way that it last took. */
	enum link_way way;
	size_t span_count;
	struct span spans[];
};

struct piece;

struct lane {
	STAILQ_HEAD(, chunk) chunks;
	struct chunk *unsent;
	/* Sequence numbers: all below are acknowledged, were sent, exist. */
	uint64_t acked, sent, queued;
	size_t bytes_in_flight;

	uint64_t expected;
	/* Chunks that came ahead of their turn, in order. */
	TAILQ_HEAD(piece_list, piece) early;
	struct blob *partial;
	size_t filled;
};

/* The fields are private, and here only so that it can be embedded. */
struct channel {
	struct lane lanes[LANES];
	struct piece_list complete;
	size_t backlog;
};

void channel_init(struct channel *channel);

/* Frees all that it holds. It is of no more use, but may still be asked. */
void channel_clear(struct channel *channel);

/* The parts must not add up to more than LINK_MESSAGE_MAX. */
void channel_queue(struct channel *channel, enum lane_id id, uint8_t type,
		   struct blob *const *parts, size_t count);

/* The chunk to send next, unless `window` bytes are in flight already. */
struct chunk *channel_next(const struct channel *channel, size_t window);
void channel_mark_sent(struct channel *channel, struct chunk *chunk);

/* What is in flight may have been lost: hand it out again. */
void channel_rewind(struct channel *channel);

/* Returns whether that acknowledged anything new. */
bool channel_acknowledge(struct channel *channel, const uint64_t *acks);

/* Whether all that was queued has been acknowledged. */
bool channel_is_settled(const struct channel *channel);
/* The way of the oldest chunk that is in flight, or LINK_WAY_NONE. */
enum link_way channel_oldest_way(const struct channel *channel);
size_t channel_backlog(const struct channel *channel);

/*
 * Take in a data frame. `holder`, if not NULL, is a blob of just the payload,
 * which spares a copy. Returns 0, -EALREADY for a chunk that came before, or
 * -EPROTO for one that no sound peer sends.
 */
int channel_accept(struct channel *channel, const struct frame *frame,
		   const uint8_t *payload, struct blob *holder);

/* The next complete message, which the caller then owns; or NULL. */
struct blob *channel_take(struct channel *channel, uint8_t *type);

void channel_get_acks(const struct channel *channel, uint64_t *acks);
bool channel_has_received(const struct channel *channel);

#endif
