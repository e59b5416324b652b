/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/envelope.h"

#include <stdio.h>

struct address address_of(const char *nspace, uint32_t node)
{
	struct address address = { .node = node };

	(void) snprintf(address.nspace, sizeof(address.nspace), "%s", nspace);
	return address;
}

bool envelope_wants_reply(const struct envelope *envelope)
{
	return envelope->from.number && envelope->call != CALL_REPLY &&
	       envelope->call != CALL_WITHDRAW;
}

struct envelope envelope_reply(const struct caller *caller,
			       const struct address *from, enum status status,
			       struct blob *body)
{
	return (struct envelope){
		.call = CALL_REPLY,
		.status = status,
		.to = caller->address,
		.from = { .address = *from, .number = caller->number },
		.body = body,
	};
}

static void put_address(struct writer *out, const struct address *address)
{
	put_text(out, address->nspace);
	put_u32(out, address->node);
}

static void get_address(struct reader *in, struct address *address)
{
	get_nspace(in, address->nspace);
	address->node = get_u32(in);
}

struct blob *envelope_header(const struct envelope *envelope)
{
	struct writer out = { 0 };

	put_u32(&out, envelope->call);
	put_u32(&out, envelope->status);
	put_address(&out, &envelope->to);
	put_address(&out, &envelope->from.address);
	put_u32(&out, envelope->from.number);
	return blob_from_writer(&out);
}

bool envelope_open(struct envelope *envelope, struct blob *message)
{
	struct reader in = blob_reader(message);

	envelope->call = get_below(&in, CALL_COUNT);
	envelope->status = get_below(&in, STATUS_COUNT);
	get_address(&in, &envelope->to);
	get_address(&in, &envelope->from.address);
	envelope->from.number = get_u32(&in);
	if (in.failed)
		return false;
	envelope->body = blob_rest(message, &in);
	return true;
}
