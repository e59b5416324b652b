/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls and replies that pass through the head, and the calls that it serves.
 */
#ifndef PMIX_FAB_HEAD_ROUTER_H
#define PMIX_FAB_HEAD_ROUTER_H

#include "head/head.h"

struct router *router_create(struct head *head);

/* Deliver it, pass it on, or answer that it cannot be. */
void router_post(struct router *router, const struct envelope *envelope);

/* From this head. They take over `body`, which may be NULL. */
void router_tell(struct router *router, struct address to, enum call call,
		 struct blob *body);
void router_reply(struct router *router, const struct caller *caller,
		  enum status status, struct blob *body);

/* Fails the calls from other jobs that its agent had not answered. */
void router_node_ended(struct router *router, uint32_t node);

#endif
