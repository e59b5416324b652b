/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A client that reads one rank after another is sent the next ranks unasked. It
 * keeps for good whatever it is sent, so only ranks are chosen whose keys are
 * all known to be put once.
 */
#ifndef PMIX_FAB_HOST_READ_AHEAD_H
#define PMIX_FAB_HOST_READ_AHEAD_H

#include "host/openpmix/response.h"
#include "host/server.h"

struct read_ahead;

struct read_ahead *read_ahead_create(struct server *server) NEVER_NULL;

/* The local rank `asker` is being told of `rank`. Adds others to the answer. */
void read_ahead_add(struct read_ahead *ahead, struct response *response,
		    uint32_t asker, uint32_t rank);

#endif
