/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls of links_ops that wait for the event loop, in their order. */
#ifndef PMIX_FAB_LINK_NOTICES_H
#define PMIX_FAB_LINK_NOTICES_H

#include "link/types.h"

struct notices;

struct notices *notices_create(const struct links_ops *ops,
			       void *arg) NEVER_NULL;
/* Those that wait are dropped. */
void notices_destroy(struct notices *notices);

/* Each takes over its last argument. */
void notices_add_message(struct notices *notices, uint32_t peer, uint8_t type,
			 struct blob *message);
void notices_add_end(struct notices *notices, uint32_t peer, enum link_end end,
		     char *why);
void notices_add_trouble(struct notices *notices, uint32_t peer,
			 enum link_trouble trouble, char *why);

/* Delivers those added so far; their callbacks may add more. */
void notices_deliver(struct notices *notices);
bool notices_are_waiting(const struct notices *notices);

#endif
