/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/collector.h"

#include <string.h>

#include "status/report_draft.h"
#include "util/timer.h"

#define ANSWER_SECONDS 1
/* pmix-fab-stacks gives up before that. */
#define STACKS_SECONDS 10
/* However many ask, the nodes get this much rest between two questions. */
#define REST MILLISECONDS(250)
#define ASKERS_MAX 64
#define REPORTS_KEPT 2
#define KEEP_REPORTS SECONDS(30)
#define PAGE_BYTES ((size_t) 256 << 10)

struct asker {
	uint32_t node;
	struct msg_get_status request;
};

struct collector {
	struct view *view;
	const struct step_end *step_end;
	const struct spawner *spawner;
	/* The first are those for whom the report is being taken. */
	struct asker askers[ASKERS_MAX];
	uint32_t asker_count, served_count;
	struct report_draft *report_draft;
	bool wants_stacks;
	/* The nodes that have answered, and the calls that are still open. */
	uint32_t *answered, answered_count, open_count;
	struct timer *starter, *sweeper;
	usec_t rested_at;
	/* By serial number. */
	struct blob *reports[REPORTS_KEPT];
	uint32_t last_serial;
	/* For the asker that is NODE_HEAD. */
	collector_taken_f *taken;
	void *arg;
};

/* An empty page says that the report is gone. */
static void send_page(const struct collector *collector, struct asker asker)
{
	const struct msg_get_status *request = &asker.request;
	const struct blob *report =
		collector->last_serial - request->serial < REPORTS_KEPT ?
			collector->reports[request->serial % REPORTS_KEPT] :
			NULL;
	struct msg_page page = { request->query, request->serial, true, NULL,
				 0 };

	if (report && request->offset < report->len) {
		page.data = report->data + request->offset;
		page.data_len = MIN(report->len - request->offset, PAGE_BYTES);
		page.is_last = request->offset + page.data_len == report->len;
	}
	rpc_tell(collector->view->rpc, asker.node, CALL_PAGE, &page);
}

static void sweep(void *arg)
{
	struct collector *collector = arg;

	for (size_t i = 0; i < REPORTS_KEPT; i++) {
		blob_unref(collector->reports[i]);
		collector->reports[i] = NULL;
	}
}

/* Of the nodes that have not answered, we may know why. */
static void add_absent(const struct view *view,
		       struct report_draft *report_draft)
{
	for (uint32_t rank = 0; rank < view->job->rank_count; rank++) {
		uint32_t node = view->job->rank_node[rank];
		struct rank_status *seen =
			report_draft_rank(report_draft, rank);

		if (membership_is_dead(view->members, rank))
			report_draft_excuse(report_draft, rank);
		if (seen->activity != ACTIVITY_SILENT)
			continue;
		seen->pid = view->processes[rank].pid;
		seen->wait_status = view->processes[rank].wait_status;
		if (view_is_banned(view, node))
			seen->activity = ACTIVITY_LOST;
		else if (view_node_state(view, node) == NODE_AWAITED)
			seen->activity = ACTIVITY_NOT_STARTED;
		else if (view_node_state(view, node) == NODE_ENDED &&
			 !membership_has(view->members, node,
					 FATE_VANISHED | FATE_UNREPORTED))
			seen->activity = ACTIVITY_EXITED;
	}
}

static enum step_phase phase_of(const struct collector *collector)
{
	const struct view *view = collector->view;

	if (step_end_is_decided(collector->step_end))
		return PHASE_ENDING;
	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (!view->nodes[node].started &&
		    view_node_state(view, node) != NODE_ENDED)
			return PHASE_STARTING;
	return PHASE_RUNNING;
}

static void schedule(struct collector *collector)
{
	usec_t now = clock_now();

	if (collector->asker_count && !collector->report_draft)
		timer_start(collector->starter,
			    MAX(collector->rested_at, now) - now);
}

static void publish(struct collector *collector)
{
	const struct view *view = collector->view;
	struct status_report report = {
		.phase = phase_of(collector),
		.seconds = (uint32_t) ((clock_now() - view->began_at) /
				       SECONDS(1)),
	};
	struct blob **place =
		&collector->reports[++collector->last_serial % REPORTS_KEPT];

	memcpy(report.start, view->start, sizeof(report.start));
	report.children = spawner_list(collector->spawner, &report.child_count);
	add_absent(view, collector->report_draft);
	blob_unref(*place);
	*place = report_draft_finish(collector->report_draft, report);
	free(report.children);
	report_draft_destroy(collector->report_draft);
	collector->report_draft = NULL;

	for (uint32_t i = 0; i < collector->served_count; i++) {
		collector->askers[i].request.serial = collector->last_serial;
		if (collector->askers[i].node == NODE_HEAD)
			collector->taken(collector->arg, *place);
		else
			send_page(collector, collector->askers[i]);
	}
	collector->asker_count -= collector->served_count;
	memmove(collector->askers, collector->askers + collector->served_count,
		collector->asker_count * sizeof(*collector->askers));
	collector->rested_at = clock_now() + REST;
	timer_stop(collector->sweeper);
	timer_start(collector->sweeper, KEEP_REPORTS);
	schedule(collector);
}

static void on_stacks(void *arg, const struct envelope *reply)
{
	report_draft_take_stacks(((struct collector *) arg)->report_draft,
				 reply->from.address.node, reply->message);
}

static void on_call_over(void *arg)
{
	struct collector *collector = arg;

	if (--collector->open_count)
		return;
	if (!collector->wants_stacks) {
		publish(collector);
		return;
	}
	collector->wants_stacks = false;
	collector->open_count++;
	rpc_gather(collector->view->rpc, collector->answered,
		   collector->answered_count,
		   &(struct rpc_request){
			   REQUEST(CALL_STACKS, NULL),
			   .timeout = STACKS_SECONDS, .reply = on_stacks,
			   .done = on_call_over, .arg = collector });
}

static void on_members(void *arg, const struct envelope *reply)
{
	if (reply->message)
		report_draft_take_members(
			((struct collector *) arg)->report_draft,
			reply->message);
}

static void on_snapshot(void *arg, const struct envelope *reply)
{
	const struct msg_snapshot *shot = reply->message;
	uint32_t node = reply->from.address.node;
	struct collector *collector = arg;
	struct msg_proc_set_name name;

	if (!shot)
		return;
	collector->answered[collector->answered_count++] = node;
	view_take_times(collector->view, node, &shot->times);
	report_draft_take_snapshot(collector->report_draft, node, shot);
	while (report_draft_next_unknown(collector->report_draft, &name,
					 &node)) {
		collector->open_count++;
		rpc_gather(collector->view->rpc, &node, 1,
			   &(struct rpc_request){ REQUEST(CALL_MEMBERS, &name),
						  .timeout = ANSWER_SECONDS,
						  .reply = on_members,
						  .done = on_call_over,
						  .arg = collector });
	}
}

static void begin(void *arg)
{
	struct collector *collector = arg;
	const struct view *view = collector->view;
	uint32_t count = 0,
		 *nodes = mem_alloc(view->job->node_count, sizeof(*nodes));

	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (view_is_listening(view, node))
			nodes[count++] = node;
	collector->served_count = collector->asker_count;
	for (uint32_t i = 0; i < collector->asker_count; i++)
		collector->wants_stacks |=
			collector->askers[i].request.with_stacks;
	collector->report_draft = report_draft_create(view->job);
	collector->answered =
		mem_resize(collector->answered, count + 1, sizeof(*nodes));
	collector->answered_count = 0;
	collector->open_count = 1;
	rpc_gather(view->rpc, nodes, count,
		   &(struct rpc_request){
			   REQUEST(CALL_SNAPSHOT, NULL),
			   .timeout = ANSWER_SECONDS, .reply = on_snapshot,
			   .done = on_call_over, .arg = collector });
	free(nodes);
}

static void on_get_status(void *arg, const struct envelope *call)
{
	struct asker asker = { call->from.address.node,
			       *(struct msg_get_status *) call->message };
	struct collector *collector = arg;

	if (asker.request.serial) {
		send_page(collector, asker);
	} else if (collector->asker_count < ASKERS_MAX) {
		collector->askers[collector->asker_count++] = asker;
		schedule(collector);
	}
}

void collector_take_stacks(struct collector *collector,
			   collector_taken_f *taken, void *arg)
{
	if (collector->asker_count == ASKERS_MAX)
		return;
	collector->askers[collector->asker_count++] =
		(struct asker){ NODE_HEAD, { .with_stacks = true } };
	collector->taken = taken;
	collector->arg = arg;
	schedule(collector);
}

struct collector *collector_create(struct view *view,
				   const struct step_end *step_end,
				   const struct spawner *spawner)
{
	struct collector *collector = mem_new(struct collector);

	collector->view = view;
	collector->step_end = step_end;
	collector->spawner = spawner;
	collector->starter = timer_new(view->base, begin, collector);
	collector->sweeper = timer_new(view->base, sweep, collector);
	rpc_serve(view->rpc, CALL_GET_STATUS, on_get_status, collector);
	return collector;
}

void collector_destroy(struct collector *collector)
{
	if (!collector)
		return;
	sweep(collector);
	report_draft_destroy(collector->report_draft);
	timer_free(collector->starter);
	timer_free(collector->sweeper);
	free(collector->answered);
	free(collector);
}
