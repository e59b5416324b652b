/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/envelope.h"

#include <stdio.h>

#define RECORDS "proto/envelope.def"
#include "util/record_types.h"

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

bool envelope_open(struct envelope *envelope, struct blob *message)
{
	struct reader in = blob_reader(message);

	get_record(&in, TYPE_OF(envelope), envelope, NO_BOUNDS);
	if (!in.failed)
		envelope->body = blob_rest(message, &in);
	return !in.failed;
}
