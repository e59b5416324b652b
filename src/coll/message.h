/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The messages of collectives. All have one header, in network byte order:
 * type (1 byte), name (16), generation, epoch, size and index (4 each).
 */
#ifndef PMIX_FAB_COLL_MESSAGE_H
#define PMIX_FAB_COLL_MESSAGE_H

#include "coll/types.h"

#define COLL_HEADER_BYTES (1 + COLL_NAME_BYTES + 4 * 4)

enum coll_message_type {
	/* Up: my subtree has entered with `size` bytes. All or none follow. */
	COLL_OFFER,
	/* Down: send the bytes that you offered. */
	COLL_PULL,
	/* Up: the next of those bytes. */
	COLL_DATA,
	/* Up and down, after a loss: has an earlier attempt had a result? */
	COLL_ASK,
	/* To any node: this is the result, whichever attempt it is in. */
	COLL_SETTLED,
	/* Down: the result has `size` bytes. All follow, or come as chunks. */
	COLL_RESULT,
	/* Down a stripe: chunk `index` of a result of `size` bytes. */
	COLL_CHUNK_0,
	COLL_CHUNK_1,
	COLL_MESSAGE_TYPES
};

struct coll_header {
	enum coll_message_type type;
	struct coll_id id;
	/* How many nodes were lost before this attempt. */
	uint32_t epoch;
	uint32_t size;
	uint32_t index;
};

struct coll_message {
	struct coll_header header;
	uint32_t from;
	/* With the header. Borrowed. */
	struct blob *whole;
	const uint8_t *payload;
	size_t payload_len;
};

struct blob *coll_header_encode(const struct coll_header *header) NEVER_NULL;

/* Checks all that can be checked without knowing the collective. */
bool coll_message_decode(struct coll_message *message, uint32_t from,
			 struct blob *whole);

/* The payload as a slice of the message. */
struct blob *
coll_message_payload(const struct coll_message *message) NEVER_NULL;

#endif
