/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The collectives that OpenPMIx holds until their last local member comes. */
#ifndef PMIX_FAB_HOST_OPENPMIX_TRACKERS_H
#define PMIX_FAB_HOST_OPENPMIX_TRACKERS_H

#include <pmix.h>

#include "job/party.h"

/* OpenPMIx's record of a collective; also the `cbdata` of its upcall. */
struct tracker;

struct tracker_view {
	struct tracker *tracker;
	enum party_kind kind;
	/* A group's name, or NULL. */
	const char *label;
	const pmix_proc_t *procs;
	size_t proc_count;
	const pmix_info_t *info;
	size_t info_count;
	/* Some of its local members have come, and there has been no upcall. */
	bool held;
	/* All have come that still live. */
	bool complete;
};

/* Whether trackers_visit() finds collectives of this kind. */
bool trackers_include(enum party_kind kind);

void trackers_visit(void (*visit)(const struct tracker_view *view));

/* Keep its address from being reused. */
void tracker_retain(struct tracker *tracker);
void tracker_release(struct tracker *tracker);

/* Stop OpenPMIx's own timer, which acts on this node alone and says nothing. */
void tracker_disarm(struct tracker *tracker);

/* False once OpenPMIx has finished with it. */
bool tracker_is_listed(struct tracker *wanted);

size_t tracker_arrivals(struct tracker *tracker);
bool tracker_has_arrived(struct tracker *tracker, uint32_t rank);

/*
 * For a fence. OpenPMIx would be slower, and release 5.0 tells only one member
 * of a failure, and the rest of success.
 */
void tracker_answer_all_but_last(struct tracker *tracker, pmix_status_t status);

/* Fail one that is held. */
void tracker_fail(struct tracker *tracker, pmix_status_t status);

#endif
