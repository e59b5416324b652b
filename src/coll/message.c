/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes and checks the messages of collectives. */
#include "coll/message.h"

#include <string.h>

struct blob *coll_header_encode(const struct coll_header *header)
{
	struct writer out = { 0 };

	put_u8(&out, header->type);
	put_raw(&out, header->id.name, COLL_NAME_BYTES);
	put_u32(&out, header->id.generation);
	put_u32(&out, header->epoch);
	put_u32(&out, header->size);
	put_u32(&out, header->index);
	return blob_from_writer(&out);
}

static bool payload_fits(const struct coll_header *header, size_t len)
{
	switch (header->type) {
	case COLL_OFFER:
	case COLL_RESULT:
		return !len || len == header->size;
	case COLL_PULL:
	case COLL_ASK:
		return !len;
	case COLL_SETTLED:
		return len == header->size;
	case COLL_DATA:
	case COLL_CHUNK_0:
	case COLL_CHUNK_1:
		return len && len <= header->size;
	default:
		return false;
	}
}

bool coll_message_decode(struct coll_message *message, uint32_t from,
			 struct blob *whole)
{
	struct coll_header *header = &message->header;
	struct reader in = blob_reader(whole);

	if (whole->len < COLL_HEADER_BYTES)
		return false;
	header->type = get_u8(&in);
	memcpy(header->id.name, get_raw(&in, COLL_NAME_BYTES), COLL_NAME_BYTES);
	header->id.generation = get_u32(&in);
	header->epoch = get_u32(&in);
	header->size = get_u32(&in);
	header->index = get_u32(&in);
	message->from = from;
	message->whole = whole;
	message->payload = in.next;
	message->payload_len = in.left;
	return payload_fits(header, in.left);
}

struct blob *coll_message_payload(const struct coll_message *message)
{
	return blob_slice(message->whole, COLL_HEADER_BYTES,
			  message->payload_len);
}
