/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A call or a reply between any two programs of a session: the steps that were
 * spawned from each other or met through a file. Agents of one job talk
 * directly. All else goes by way of the jobs' heads and the session's hub.
 */
#ifndef PMIX_FAB_PROTO_ENVELOPE_H
#define PMIX_FAB_PROTO_ENVELOPE_H

#include "proto/messages.h"

#define NODE_HEAD LINK_HEAD
/* Every agent but the sender. */
#define NODE_ALL (UINT32_MAX - 1)

/* The server for a step's debuggers, behind its head. */
#define NODE_TOOLS (UINT32_MAX - 2)
/* The namespace of the hub, and of all jobs at once. */
#define NSPACE_HUB ""

#define RECORDS "proto/envelope.def"
#include "util/record_structs.h"

typedef void envelope_handler_f(void *arg, const struct envelope *envelope);

struct address address_of(const char *nspace, uint32_t node);

bool envelope_wants_reply(const struct envelope *envelope);

/* On success the caller owns a reference to the body. */
bool envelope_open(struct envelope *envelope, struct blob *message);

#endif
