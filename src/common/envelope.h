/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A call or a reply between any two programs of a session: the steps that were
 * spawned from each other or met through a file. Agents of one job talk
 * directly. All else goes by way of the jobs' heads and the session's hub.
 */
#ifndef PMIX_FAB_ENVELOPE_H
#define PMIX_FAB_ENVELOPE_H

#include "common/blob.h"
#include "common/job.h"
#include "common/protocol.h"

#define NODE_HEAD UINT32_MAX
/* Every agent but the sender. */
#define NODE_ALL (UINT32_MAX - 1)

/* With no namespace, NODE_HEAD is the hub and NODE_ALL is all jobs' agents. */
struct address {
	char nspace[NSPACE_BYTES];
	uint32_t node;
};

/*
 * Who waits for a reply, and for which of its calls; 0 if for none. Namespaces
 * are padded with zeros, so callers can be compared, and be keys, as bytes.
 */
struct caller {
	struct address address;
	uint32_t number;
};

struct envelope {
	enum call call;
	enum status status;
	struct address to;
	/* In a reply, the number is that of the call. */
	struct caller from;
	/* May be NULL when sending. */
	struct blob *body;
};

struct address address_of(const char *nspace, uint32_t node);
#define ADDRESS_OF_HUB address_of("", NODE_HEAD)

bool envelope_wants_reply(const struct envelope *envelope);

/* The reply to `caller`, which borrows `body`. */
struct envelope envelope_reply(const struct caller *caller,
			       const struct address *from, enum status status,
			       struct blob *body);

/* The message is this, and then the body. */
struct blob *envelope_header(const struct envelope *envelope);

/* On success the caller owns a reference to the body. */
bool envelope_open(struct envelope *envelope, struct blob *message);

#endif
