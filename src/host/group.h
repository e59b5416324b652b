/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The data that goes with constructing a group, on the way up and down. */
#ifndef PMIX_FAB_HOST_GROUP_H
#define PMIX_FAB_HOST_GROUP_H

#include "host/openpmix/trackers.h"
#include "node/meeting.h"

struct group_reply;

/* What this node's members tell the group. */
struct blob *group_contribution(const struct tracker_view *view);

/* NULL for an upcall that has one: OpenPMIx 5.0 makes some destructs twice. */
struct group_reply *group_reply_create(const struct tracker_view *view,
				       pmix_info_cbfunc_t done);

/* Frees `reply`. `result` is read only with PMIX_SUCCESS. */
void group_answer(struct group_reply *reply, pmix_status_t status,
		  const struct meeting_result *result);

#endif
