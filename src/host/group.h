/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The data that goes with constructing a group, on the way up and down. */
#ifndef PMIX_FAB_HOST_GROUP_H
#define PMIX_FAB_HOST_GROUP_H

#include "host/internals.h"
#include "node/meeting.h"

struct group_reply;

/* This node's bytes, from the upcall's directives. May be NULL. */
struct blob *group_contribution(const pmix_info_t *info, size_t count);

struct group_reply *group_reply_create(const struct tracker_view *view,
				       pmix_info_cbfunc_t done);

/* Frees `reply`. `result` is read only with PMIX_SUCCESS. */
void group_answer(struct group_reply *reply, pmix_status_t status,
		  const struct meeting_result *result);

#endif
