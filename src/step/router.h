/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls and replies that pass through the head, or are its own. */
#ifndef PMIX_FAB_STEP_ROUTER_H
#define PMIX_FAB_STEP_ROUTER_H

#include "step/head_view.h"

/* `outbound` gets those for the hub, for another job, or for the tools. */
struct router *router_create(struct view *view, envelope_handler_f *outbound,
			     void *arg);
void router_destroy(struct router *router);

/* Deliver it, pass it on, or answer that it cannot be. */
void router_post(struct router *router, const struct envelope *envelope);

/* Fails the calls from other jobs that its agent had not answered. */
void router_node_ended(struct router *router, uint32_t node);

#endif
