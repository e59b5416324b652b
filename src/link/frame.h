/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames: their header, authentication and replay filter. See
 * doc/developer/wire.md. */
#ifndef PMIX_FAB_FRAME_H
#define PMIX_FAB_FRAME_H

#include "io/engine.h"
#include "link/types.h"

#define FRAME_VERSION 1
#define FRAME_HEADER_BYTES 72
/* The end of the header. */
#define FRAME_TAG_BYTES 16
#define FRAME_PAYLOAD_MAX 65536
#define FRAME_SPANS_MAX 64

enum frame_kind {
	/* The first frame from whoever dialled a connection. */
	FRAME_HELLO,
	/* One chunk of a message. */
	FRAME_DATA,
	FRAME_ACK,
	FRAME_PING,
	FRAME_PONG,
	FRAME_KINDS
};

/* Each has its own order. */
enum lane_id {
	LANE_NORMAL,
	LANE_URGENT,
	LANES
};

struct frame {
	enum frame_kind kind;
	enum link_way way;
	enum lane_id lane;
	/* The sender is leaving, and wants acknowledgements at once. */
	bool hurry;
	/* It times this frame, and so wants it acknowledged at once. */
	bool is_timed;
	/* More is to come on the fabric, so poll that quickly. */
	bool wakes;
	uint8_t type;
	uint32_t source, target;
	/* Of this frame's payload, and of the message that it is a part of. */
	uint32_t len, total;
	/* Never used twice for one source, target and way. */
	uint64_t nonce;
	uint64_t sequence;
	/* The next sequence number that the source expects in each lane. */
	uint64_t acks[LANES];
};

/* The key for one direction between two peers. */
struct frame_key {
	uint8_t bytes[32];
};

/* The nonces seen lately. Starts zeroed. */
struct replay_filter {
	uint64_t newest;
	uint64_t seen;
};

void frame_key_derive(struct frame_key *key, const uint8_t *step_key,
		      uint32_t source, uint32_t target);

/* Writes the header, whose tag covers the payload in `spans` too. */
void frame_seal(uint8_t *header, const struct frame *frame,
		const struct frame_key *key, const struct span *spans,
		size_t count);

/*
 * Checks form and limits, but not the tag. Returns 0, -EPROTONOSUPPORT for
 * another version, -EMSGSIZE or -EPROTO.
 */
int frame_parse(struct frame *frame, const uint8_t *header);

/* `frame` is what frame_parse() made of `header`. */
bool frame_is_authentic(const struct frame *frame, const uint8_t *header,
			const uint8_t *payload, const struct frame_key *key);

/* True at most once for each nonce, and never for one that is far behind. */
bool replay_filter_admit(struct replay_filter *filter, uint64_t nonce);

#endif
