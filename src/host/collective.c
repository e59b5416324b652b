/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fence, connect, disconnect and groups. Each becomes a meeting when OpenPMIx
 * passes it up, or earlier, if we find that OpenPMIx is holding it.
 */
#include <arpa/inet.h>
#include <string.h>

#include "host/group.h"
#include "host/openpmix/trackers.h"
#include "host/registry.h"
#include "host/server.h"
#include "host/values.h"
#include "node/meeting.h"
#include "util/timer.h"

/* Under a second, the least timeout, so as to come before OpenPMIx's timer. */
#define SCAN_INTERVAL MILLISECONDS(400)

/* How to answer an upcall; one of the functions is set. */
struct reply {
	pmix_modex_cbfunc_t with_data;
	pmix_op_cbfunc_t with_status;
	struct group_reply *for_group;
	void *arg;
};

struct collective {
	TAILQ_ENTRY(collective) entry;
	struct tracker *tracker;
	/* NULL once it is over. */
	struct meeting *meeting;
	/* Until the upcall. Meanwhile we hold a reference to the tracker. */
	bool held, seen, was_complete;
	/* Its upcall came without a member whose connection had closed. */
	bool incomplete;
	bool is_whole_job;

	struct reply reply;
	struct blob *data;
	/* Other jobs that have yet to be registered. */
	uint32_t jobs_awaited;
};

static TAILQ_HEAD(,
		  collective) collectives = TAILQ_HEAD_INITIALIZER(collectives);
static struct timer *scan_timer;

static void answer(const struct reply *reply, pmix_status_t status,
		   const struct meeting_result *result)
{
	if (reply->with_data) {
		tracker_answer_all_but_last(reply->arg, status);
		reply->with_data(status, NULL, 0, reply->arg, NULL, NULL);
	} else if (reply->with_status) {
		reply->with_status(status, reply->arg);
	} else {
		group_answer(reply->for_group, status, result);
	}
}

/* Each node has given its members' values, and what they tell a group. */
static struct blob *take_values(const struct collective *collective,
				struct blob *all)
{
	struct reader in = blob_reader(all);
	struct writer for_group = { 0 };

	while (in.left && !in.failed) {
		size_t len;
		const uint8_t *bytes = get_bytes(&in, &len);
		struct blob *values = blob_slice(
			all, bytes ? (size_t) (bytes - all->data) : 0, len);

		values_take(blob_reader(values),
			    collective->is_whole_job ? values : NULL);
		blob_unref(values);
		if ((bytes = get_bytes(&in, &len)))
			put_raw(&for_group, bytes, len);
	}
	return blob_from_writer(&for_group);
}

static struct blob *give_values(const struct party *party,
				const struct blob *for_group)
{
	struct writer out = { 0 };
	uint32_t len;

	/* Its length comes first, but it is too large to copy twice. */
	put_u32(&out, 0);
	values_put_party(&out, party);
	len = htonl((uint32_t) (out.len - sizeof(len)));
	memcpy(out.data, &len, sizeof(len));
	put_bytes(&out, for_group ? for_group->data : NULL,
		  for_group ? for_group->len : 0);
	return blob_from_writer(&out);
}

static void collective_end(struct collective *collective)
{
	TAILQ_REMOVE(&collectives, collective, entry);
	if (collective->held)
		tracker_release(collective->tracker);
	blob_unref(collective->data);
	collective->meeting = NULL;
	if (!collective->jobs_awaited)
		free(collective);
}

static void on_done(void *arg, const struct meeting_result *result)
{
	struct collective *collective = arg;
	pmix_status_t status = status_to_pmix(result->status);
	struct meeting_result rest = *result;

	rest.data = result->data ? take_values(collective, result->data) : NULL;
	if (collective->held)
		tracker_fail(collective->tracker, status);
	else
		answer(&collective->reply, status, &rest);
	blob_unref(rest.data);
	collective_end(collective);
}

static bool has_arrived(void *arg, uint32_t rank)
{
	const struct collective *collective = arg;

	return !(collective->held || collective->incomplete) ||
	       tracker_has_arrived(collective->tracker, rank);
}

/* OpenPMIx finishes one within the node by itself, and scan() is late. */
static bool is_over(void *arg)
{
	const struct collective *collective = arg;

	return collective->held && !tracker_is_listed(collective->tracker);
}

static bool party_from_procs(struct party *party,
			     const struct tracker_view *view)
{
	struct member *members = mem_alloc(view->proc_count, sizeof(*members));
	bool sound = true;

	for (size_t i = 0; i < view->proc_count; i++) {
		const pmix_proc_t *proc = &view->procs[i];
		bool all = proc->rank == PMIX_RANK_WILDCARD;

		members[i] = (struct member){ proc->nspace,
					      all ? RANK_ALL : proc->rank };
		sound &= all || proc->rank < PMIX_RANK_VALID;
	}
	sound = sound && party_init(party, server.node->job, view->kind,
				    view->label, members, view->proc_count);
	free(members);
	return sound;
}

/* NULL if its members make no sense. */
static struct collective *collective_open(const struct tracker_view *view)
{
	static const struct meeting_ops ops = { on_done, has_arrived, is_over };
	struct collective *collective;
	struct party party;

	if (!party_from_procs(&party, view))
		return NULL;
	collective = mem_new(struct collective);
	collective->tracker = view->tracker;
	collective->meeting = meeting_open(
		server.node->meetings, &party,
		info_timeout(view->info, view->info_count), &ops, collective);
	TAILQ_INSERT_TAIL(&collectives, collective, entry);
	return collective;
}

static struct collective *collective_find(const struct tracker *tracker)
{
	struct collective *collective;

	TAILQ_FOREACH (collective, &collectives, entry)
		if (collective->tracker == tracker)
			return collective;
	return NULL;
}

static void note_tracker(const struct tracker_view *view)
{
	struct collective *collective = collective_find(view->tracker);

	if (!collective && view->held && (collective = collective_open(view))) {
		collective->held = true;
		tracker_retain(view->tracker);
	}
	if (!collective)
		return;
	collective->seen = view->held;
	tracker_disarm(view->tracker);
	/* If a death completes a group here, its upcall never comes. */
	if ((collective->held || collective->incomplete) &&
	    collective->was_complete)
		meeting_give_up(collective->meeting);
	collective->was_complete = view->complete || collective->incomplete;
}

/* Brings our list of held collectives up to date with OpenPMIx's. */
static void scan(void *arg)
{
	struct collective *collective, *next;

	TAILQ_FOREACH (collective, &collectives, entry)
		collective->seen = false;
	trackers_visit(note_tracker);
	TAILQ_FOREACH_SAFE (collective, &collectives, entry, next) {
		if (collective->held && !collective->seen) {
			meeting_drop(collective->meeting);
			collective_end(collective);
		}
	}
}

static void on_scan_timer(void *arg)
{
	const struct node *node = server.node;

	scan(NULL);
	for (uint32_t i = 0; i < node->rank_count; i++)
		if (node->ranks[i].state == RANK_INITIALIZED &&
		    !node->ranks[i].exited)
			collective_watch();
}

void collective_watch(void)
{
	if (scan_timer)
		timer_start(scan_timer, SCAN_INTERVAL);
}

void collective_attach(void)
{
	for (enum party_kind kind = 0; kind < PARTY_KIND_COUNT; kind++)
		if (!party_kind_is_pmi(kind) && !trackers_include(kind))
			meetings_set_hidden(server.node->meetings, kind);
	scan_timer = timer_new(server.node->base, on_scan_timer, NULL);
	meetings_set_refresh(server.node->meetings, scan, NULL);
}

/* A job that cannot be found fails the collective at the hub, on all nodes. */
static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct collective *collective = arg;
	struct blob *data = collective->data;

	if (--collective->jobs_awaited)
		return;
	if (!collective->meeting) {
		free(collective);
		return;
	}
	collective->data = NULL;
	meeting_enter(collective->meeting, data);
	blob_unref(data);
}

static bool lacks_members(const struct party *party, struct tracker *tracker)
{
	const struct node *node = server.node;
	size_t members = 0;

	if (node_recovers(node) || !trackers_include(party->kind))
		return false;
	for (uint32_t i = 0; i < node->rank_count; i++)
		members += party_has(party, node->ranks[i].rank);
	return tracker_arrivals(tracker) < members;
}

/*
 * Takes over `for_group`, which may be NULL. Errors go by the callback too:
 * OpenPMIx strands the other local members if the upcall itself fails.
 */
static pmix_status_t begin(const struct tracker_view *view, bool collect,
			   struct blob *for_group, struct reply reply)
{
	static const char *const known[] = {
		PMIX_COLLECT_DATA,
		PMIX_COLLECT_GENERATED_JOB_INFO,
		PMIX_TIMEOUT,
		PMIX_GROUP_ASSIGN_CONTEXT_ID,
		PMIX_GROUP_FT_COLLECTIVE,
		PMIX_GROUP_INFO,
		PMIX_GROUP_LOCAL_ONLY,
		PMIX_GROUP_LEADER,
		PMIX_EMBED_BARRIER,
		NULL,
	};
	struct collective *collective = collective_find(view->tracker);
	bool supported = info_is_supported(view->info, view->info_count, known);
	const struct party *party;

	if (!supported ||
	    (!collective && !(collective = collective_open(view)))) {
		answer(&reply,
		       supported ? PMIX_ERR_BAD_PARAM : PMIX_ERR_NOT_SUPPORTED,
		       NULL);
		blob_unref(for_group);
		return PMIX_SUCCESS;
	}
	if (collective->held)
		tracker_release(collective->tracker);
	collective->held = false;
	collective->reply = reply;

	party = meeting_party(collective->meeting);
	collective->is_whole_job = !party->ranks && !party->other_count;
	collective->data = collect ? give_values(party, for_group) : NULL;
	blob_unref(for_group);
	/* It fails in a moment, by when the head knows why the member went. */
	if ((collective->incomplete = lacks_members(party, view->tracker)))
		return PMIX_SUCCESS;
	/* Ranks will ask about the other jobs as soon as they are released. */
	collective->jobs_awaited = party->other_count + 1;
	for (uint32_t i = 0; i < party->other_count; i++)
		registry_find(party->others[i], on_job_found, collective);
	on_job_found(collective, STATUS_OK, NULL);
	return PMIX_SUCCESS;
}

/* The upcalls below name their parameters alike. */
#define VIEW_OF_UPCALL(party_kind, group_name)            \
	{                                                 \
		.tracker = tracker, .kind = (party_kind), \
		.label = (group_name), .procs = procs,    \
		.proc_count = proc_count, .info = info,   \
		.info_count = info_count,                 \
	}

static pmix_status_t on_fence(const pmix_proc_t procs[], size_t proc_count,
			      const pmix_info_t info[], size_t info_count,
			      char *data, size_t len, pmix_modex_cbfunc_t done,
			      void *tracker)
{
	struct tracker_view view = VIEW_OF_UPCALL(PARTY_FENCE, NULL);

	/* OpenPMIx leaves it to us to free, and has no values to put in it. */
	free(data);
	return begin(&view, info_flag(info, info_count, PMIX_COLLECT_DATA),
		     NULL, (struct reply){ .with_data = done, .arg = tracker });
}

static pmix_status_t on_connect(const pmix_proc_t procs[], size_t proc_count,
				const pmix_info_t info[], size_t info_count,
				pmix_op_cbfunc_t done, void *tracker)
{
	struct tracker_view view = VIEW_OF_UPCALL(PARTY_CONNECT, NULL);

	return begin(&view, false, NULL,
		     (struct reply){ .with_status = done, .arg = tracker });
}

static pmix_status_t on_disconnect(const pmix_proc_t procs[], size_t proc_count,
				   const pmix_info_t info[], size_t info_count,
				   pmix_op_cbfunc_t done, void *tracker)
{
	struct tracker_view view = VIEW_OF_UPCALL(PARTY_DISCONNECT, NULL);

	return begin(&view, false, NULL,
		     (struct reply){ .with_status = done, .arg = tracker });
}

static pmix_status_t on_group(pmix_group_operation_t operation, char name[],
			      const pmix_proc_t procs[], size_t proc_count,
			      const pmix_info_t info[], size_t info_count,
			      pmix_info_cbfunc_t done, void *tracker)
{
	bool construct = operation == PMIX_GROUP_CONSTRUCT;
	struct tracker_view view = VIEW_OF_UPCALL(
		construct ? PARTY_GROUP_CONSTRUCT : PARTY_GROUP_DESTRUCT, name);
	struct reply reply = { 0 };

	if (!construct && operation != PMIX_GROUP_DESTRUCT)
		return PMIX_ERR_NOT_SUPPORTED;
	if (!(reply.for_group = group_reply_create(&view, done)))
		return PMIX_SUCCESS;
	return begin(&view, construct,
		     construct ? group_contribution(&view) : NULL, reply);
}

void collective_install(pmix_server_module_t *module)
{
	module->fence_nb = on_fence;
	module->connect = on_connect;
	module->disconnect = on_disconnect;
	module->group = on_group;
}
