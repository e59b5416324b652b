/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OpenPMIx tells its host of a collective only when the last local member has
 * come. Until then the host could neither say whom it waits for nor time it
 * out, which is just when that is needed. So we read OpenPMIx's own list.
 */
#include "host/openpmix/trackers.h"

#include "host/openpmix/openpmix.h"
#include "host/openpmix/response_private.h"

static pmix_server_trkr_t *real(struct tracker *tracker)
{
	return (pmix_server_trkr_t *) tracker;
}

bool trackers_include(enum party_kind kind)
{
	return openpmix_release()->lists_groups ||
	       (kind != PARTY_GROUP_CONSTRUCT && kind != PARTY_GROUP_DESTRUCT);
}

static enum party_kind kind_of(const pmix_server_trkr_t *tracker)
{
	switch (tracker->type) {
	case PMIX_FENCENB_CMD:
		return PARTY_FENCE;
	case PMIX_CONNECTNB_CMD:
		return PARTY_CONNECT;
	case PMIX_DISCONNECTNB_CMD:
		return PARTY_DISCONNECT;
	case PMIX_GROUP_CONSTRUCT_CMD:
		return PARTY_GROUP_CONSTRUCT;
	case PMIX_GROUP_DESTRUCT_CMD:
		return PARTY_GROUP_DESTRUCT;
	default:
		return PARTY_KIND_COUNT;
	}
}

static bool is_group(const pmix_server_trkr_t *tracker)
{
	return tracker->type == PMIX_GROUP_CONSTRUCT_CMD ||
	       tracker->type == PMIX_GROUP_DESTRUCT_CMD;
}

void trackers_visit(void (*visit)(const struct tracker_view *view))
{
	pmix_server_trkr_t *tracker;

	PMIX_LIST_FOREACH (tracker, &pmix_server_globals.collectives,
			   pmix_server_trkr_t) {
		size_t arrived = pmix_list_get_size(&tracker->local_cbs);
		bool waiting = tracker->def_complete && !tracker->host_called &&
			       arrived;
		struct tracker_view view = {
			.tracker = (struct tracker *) tracker,
			.kind = kind_of(tracker),
			.label = tracker->id,
			.procs = tracker->pcs,
			.proc_count = tracker->npcs,
			.info = tracker->info,
			.info_count = tracker->ninfo,
			.held = waiting && (arrived < tracker->nlocal ||
					    is_group(tracker)),
			.complete = arrived >= tracker->nlocal,
		};

		if (view.kind != PARTY_KIND_COUNT)
			visit(&view);
	}
}

void tracker_retain(struct tracker *tracker)
{
	PMIX_RETAIN(real(tracker));
}

void tracker_release(struct tracker *tracker)
{
	pmix_server_trkr_t *released = real(tracker);

	PMIX_RELEASE(released);
}

void tracker_disarm(struct tracker *tracker)
{
	if (real(tracker)->event_active)
		event_del(&real(tracker)->ev);
	real(tracker)->event_active = false;
}

size_t tracker_arrivals(struct tracker *tracker)
{
	return pmix_list_get_size(&real(tracker)->local_cbs);
}

bool tracker_has_arrived(struct tracker *tracker, uint32_t rank)
{
	pmix_server_caddy_t *member;

	PMIX_LIST_FOREACH (member, &real(tracker)->local_cbs,
			   pmix_server_caddy_t)
		if (member->peer->info->pname.rank == rank)
			return true;
	return false;
}

bool tracker_is_listed(struct tracker *wanted)
{
	pmix_server_trkr_t *tracker;

	PMIX_LIST_FOREACH (tracker, &pmix_server_globals.collectives,
			   pmix_server_trkr_t)
		if (tracker == real(wanted))
			return true;
	return false;
}

/* A group's callback comes only with its upcall, so we answer the members. */
static void fail_group(pmix_server_trkr_t *tracker, pmix_status_t status)
{
	pmix_server_caddy_t *member;

	PMIX_LIST_FOREACH (member, &tracker->local_cbs, pmix_server_caddy_t)
		response_send_status(member->peer, member->hdr.tag, status);
	pmix_list_remove_item(&pmix_server_globals.collectives,
			      &tracker->super);
	PMIX_RELEASE(tracker);
}

void tracker_answer_all_but_last(struct tracker *tracker, pmix_status_t status)
{
	pmix_list_t *members = &real(tracker)->local_cbs;

	while (pmix_list_get_size(members) > 1) {
		pmix_server_caddy_t *member =
			(pmix_server_caddy_t *) pmix_list_remove_first(members);

		response_send_status(member->peer, member->hdr.tag, status);
		PMIX_RELEASE(member);
	}
}

void tracker_fail(struct tracker *tracker, pmix_status_t status)
{
	pmix_server_trkr_t *failed = real(tracker);

	/* OpenPMIx may have finished it since we looked. */
	if (!tracker_is_listed(tracker))
		return;
	if (is_group(failed)) {
		fail_group(failed, status);
		return;
	}
	/* The callback acts later; the last member must not end it first. */
	failed->def_complete = false;
	tracker_answer_all_but_last(tracker, status);
	if (failed->modexcbfunc)
		failed->modexcbfunc(status, NULL, 0, failed, NULL, NULL);
	else
		failed->op_cbfunc(status, failed);
}
