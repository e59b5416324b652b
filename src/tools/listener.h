/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The listener for debuggers and other PMIx tools. It costs a port and a file
 * until one comes, and only then starts pmix-fab-tools to serve them.
 */
#ifndef PMIX_FAB_TOOLS_LISTENER_H
#define PMIX_FAB_TOOLS_LISTENER_H

#include "step/router.h"

struct tools;

/* Serves CALL_HELD. */
struct tools *tools_create(struct view *view, struct router *router);
void tools_destroy(struct tools *tools);

/* No more of them can find the step. */
void tools_shut_out(struct tools *tools);

/* For NODE_TOOLS. */
void tools_post(struct tools *tools, const struct envelope *envelope);

void tools_tell_of_end(struct tools *tools, int exit_code);

#endif
