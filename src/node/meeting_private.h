/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What meeting.c shares with stall.c, which watches its meetings. */
#ifndef PMIX_FAB_NODE_MEETING_PRIVATE_H
#define PMIX_FAB_NODE_MEETING_PRIVATE_H

#include "coll/colls.h"
#include "node/node.h"
#include "util/map.h"

_Static_assert(PARTY_NAME_BYTES == COLL_NAME_BYTES,
	       "a party's name names its collectives");

struct meeting {
	TAILQ_ENTRY(meeting) entry;
	struct meetings *meetings;
	struct party party;
	/* NULL if this node only stands in for members that have gone. */
	const struct meeting_ops *ops;
	void *arg;

	bool entered;
	struct coll_id id;
	/* If this node mediates: its call to the hub, and what it gathered. */
	uint32_t hub_call;
	struct blob *gathered;

	/* On the job's clock. */
	usec_t opened_at, entered_at, stalled_at, probed_at, lone_check_at;
	uint32_t timeout;
	bool timeout_is_callers;
	struct deadline watch;
	bool told_slow, noticed;
	/* What it fails with once the head has cancelled it. */
	enum status failure;
};

struct meetings {
	struct node *node;
	struct colls *colls;
	TAILQ_HEAD(, meeting) open;

	bool cards_sent;
	/* The names of parties that the head knows to be needed. */
	struct map told_slow;
	/* By another job: a writer of the names of the parties with it. */
	struct map names_by_job;
	/* NULL without recovery. */
	struct legacy *legacy;

	uint64_t fences;
	usec_t waited;
};

/* The id that it has, or would get if it were entered now. */
struct coll_id meeting_id(const struct meeting *meeting);

void stall_watch(struct meeting *meeting);

/* Have the head explain the wait and, for the graver reasons, cancel it. */
void stall_report(struct meeting *meeting, enum stall_reason reason);

/* Serves CALL_INQUIRE and CALL_STAND_IN. */
void stall_serve(struct meetings *meetings);

#endif
