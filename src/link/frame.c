/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/frame.h"

#include <endian.h>
#include <errno.h>
#include <sodium.h>
#include <string.h>

#define MAGIC 0x5046
#define FLAG_URGENT 0x01
#define FLAG_HURRY 0x02
#define FLAG_TIMED 0x04
#define FLAG_WAKES 0x08
#define FILTER_BITS 64

struct wire_header {
	uint16_t magic;
	uint8_t version, kind, way, flags, type, reserved;
	uint32_t source, target, len, total;
	uint64_t nonce, sequence, acks[LANES];
	uint8_t tag[FRAME_TAG_BYTES];
};

#define TAG_OFFSET offsetof(struct wire_header, tag)

_Static_assert(sizeof(struct wire_header) == FRAME_HEADER_BYTES, "padding");
_Static_assert(FRAME_HEADER_BYTES <= ENGINE_HEADER_MAX, "header too long");
_Static_assert(LINK_KEY_BYTES == crypto_kdf_KEYBYTES, "key size");
_Static_assert(FRAME_TAG_BYTES == crypto_onetimeauth_poly1305_BYTES,
	       "tag size");

void frame_key_derive(struct frame_key *key, const uint8_t *step_key,
		      uint32_t source, uint32_t target)
{
	crypto_kdf_derive_from_key(key->bytes, sizeof(key->bytes),
				   (uint64_t) source << 32 | target, "pmixfab1",
				   step_key);
}

/* Poly1305, under a key that ChaCha20 makes for this frame alone. */
static void compute_tag(uint8_t *tag, const struct frame *frame,
			const uint8_t *header, const struct frame_key *key,
			const struct span *spans, size_t count)
{
	uint8_t nonce[crypto_stream_chacha20_ietf_NONCEBYTES] = { frame->way };
	uint8_t once[crypto_onetimeauth_poly1305_KEYBYTES];
	uint64_t counter = htobe64(frame->nonce);
	crypto_onetimeauth_poly1305_state state;

	memcpy(nonce + sizeof(nonce) - sizeof(counter), &counter,
	       sizeof(counter));
	crypto_stream_chacha20_ietf(once, sizeof(once), nonce, key->bytes);
	crypto_onetimeauth_poly1305_init(&state, once);
	crypto_onetimeauth_poly1305_update(&state, header, TAG_OFFSET);
	for (size_t i = 0; i < count; i++)
		crypto_onetimeauth_poly1305_update(&state, spans[i].data,
						   spans[i].len);
	crypto_onetimeauth_poly1305_final(&state, tag);
}

void frame_seal(uint8_t *header, const struct frame *frame,
		const struct frame_key *key, const struct span *spans,
		size_t count)
{
	struct wire_header wire = {
		.magic = htobe16(MAGIC),
		.version = FRAME_VERSION,
		.kind = frame->kind,
		.way = frame->way,
		.flags = (frame->lane == LANE_URGENT ? FLAG_URGENT : 0) |
			 (frame->hurry ? FLAG_HURRY : 0) |
			 (frame->is_timed ? FLAG_TIMED : 0) |
			 (frame->wakes ? FLAG_WAKES : 0),
		.type = frame->type,
		.source = htobe32(frame->source),
		.target = htobe32(frame->target),
		.len = htobe32(frame->len),
		.total = htobe32(frame->total),
		.nonce = htobe64(frame->nonce),
		.sequence = htobe64(frame->sequence),
		.acks = { htobe64(frame->acks[LANE_NORMAL]),
			  htobe64(frame->acks[LANE_URGENT]) },
	};

	memcpy(header, &wire, TAG_OFFSET);
	compute_tag(header + TAG_OFFSET, frame, header, key, spans, count);
}

static int check_lengths(const struct frame *frame)
{
	if (frame->len > FRAME_PAYLOAD_MAX || frame->total > LINK_MESSAGE_MAX)
		return -EMSGSIZE;
	if (frame->kind == FRAME_DATA)
		return frame->len <= frame->total ? 0 : -EPROTO;
	if (frame->kind == FRAME_PING && frame->way == LINK_WAY_FABRIC)
		return 0;
	return frame->len ? -EPROTO : 0;
}

int frame_parse(struct frame *frame, const uint8_t *header)
{
	struct wire_header wire;

	memcpy(&wire, header, sizeof(wire));
	if (be16toh(wire.magic) != MAGIC)
		return -EPROTO;
	if (wire.version != FRAME_VERSION)
		return -EPROTONOSUPPORT;
	if (wire.kind >= FRAME_KINDS || wire.way == LINK_WAY_NONE ||
	    wire.way > LINK_WAY_FABRIC || wire.reserved ||
	    wire.flags & ~(FLAG_URGENT | FLAG_HURRY | FLAG_TIMED | FLAG_WAKES))
		return -EPROTO;

	*frame = (struct frame){
		.kind = wire.kind,
		.way = wire.way,
		.lane = wire.flags & FLAG_URGENT ? LANE_URGENT : LANE_NORMAL,
		.hurry = wire.flags & FLAG_HURRY,
		.is_timed = wire.flags & FLAG_TIMED,
		.wakes = wire.flags & FLAG_WAKES,
		.type = wire.type,
		.source = be32toh(wire.source),
		.target = be32toh(wire.target),
		.len = be32toh(wire.len),
		.total = be32toh(wire.total),
		.nonce = be64toh(wire.nonce),
		.sequence = be64toh(wire.sequence),
		.acks = { be64toh(wire.acks[LANE_NORMAL]),
			  be64toh(wire.acks[LANE_URGENT]) },
	};
	return check_lengths(frame);
}

bool frame_is_authentic(const struct frame *frame, const uint8_t *header,
			const uint8_t *payload, const struct frame_key *key)
{
	struct span span = { .data = payload, .len = frame->len };
	uint8_t tag[FRAME_TAG_BYTES];

	compute_tag(tag, frame, header, key, &span, frame->len ? 1 : 0);
	return !crypto_verify_16(tag, header + TAG_OFFSET);
}

bool replay_filter_admit(struct replay_filter *filter, uint64_t nonce)
{
	uint64_t age;

	if (nonce > filter->newest) {
		uint64_t step = nonce - filter->newest;

		filter->seen = step < FILTER_BITS ? filter->seen << step : 0;
		filter->newest = nonce;
	}
	age = filter->newest - nonce;
	if (age >= FILTER_BITS || (filter->seen >> age & 1))
		return false;
	filter->seen |= (uint64_t) 1 << age;
	return true;
}
