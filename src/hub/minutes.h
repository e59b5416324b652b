/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The last reply to each job's meetings with others. In recovery, the node that
 * got it may be lost before its job has it, and the other jobs have gone on.
 */
#ifndef PMIX_FAB_HUB_MINUTES_H
#define PMIX_FAB_HUB_MINUTES_H

#include "proto/envelope.h"
#include "proto/messages.h"

struct minutes *minutes_create(void) NEVER_NULL;
void minutes_destroy(struct minutes *minutes);

/* Only if `meet` may be repeated. */
void minutes_keep(struct minutes *minutes, const char *nspace,
		  const struct msg_meet *meet, struct blob *reply);

/* Borrowed, or NULL. */
struct blob *minutes_find(const struct minutes *minutes, const char *nspace,
			  const struct msg_meet *meet);

#endif
