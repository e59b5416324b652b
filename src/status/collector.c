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
	struct msg_get_status collector;
};

struct looks {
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
static void send_page(const struct looks *looks, struct asker asker)
{
	const struct msg_get_status *collector = &asker.collector;
	const struct blob *report =
		looks->last_serial - collector->serial < REPORTS_KEPT ?
			looks->reports[collector->serial % REPORTS_KEPT] :
			NULL;
	struct msg_page page = { collector->query, collector->serial, true,
				 NULL, 0 };

	if (report && collector->offset < report->len) {
		page.data = report->data + collector->offset;
		page.data_len =
			MIN(report->len - collector->offset, PAGE_BYTES);
		page.is_last = collector->offset + page.data_len == report->len;
	}
	rpc_tell(looks->view->rpc, asker.node, CALL_PAGE, &page);
}

static void sweep(void *arg)
{
	struct looks *looks = arg;

	for (size_t i = 0; i < REPORTS_KEPT; i++) {
		blob_unref(looks->reports[i]);
		looks->reports[i] = NULL;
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

static enum step_phase phase_of(const struct looks *looks)
{
	const struct view *view = looks->view;

	if (step_end_is_decided(looks->step_end))
		return PHASE_ENDING;
	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (!view->nodes[node].started &&
		    view_node_state(view, node) != NODE_ENDED)
			return PHASE_STARTING;
	return PHASE_RUNNING;
}

static void schedule(struct looks *looks)
{
	usec_t now = clock_now();

	if (looks->asker_count && !looks->report_draft)
		timer_start(looks->starter, MAX(looks->rested_at, now) - now);
}

static void publish(struct looks *looks)
{
	const struct view *view = looks->view;
	struct status_report report = {
		.phase = phase_of(looks),
		.seconds = (uint32_t) ((clock_now() - view->began_at) /
				       SECONDS(1)),
	};
	struct blob **place =
		&looks->reports[++looks->last_serial % REPORTS_KEPT];

	memcpy(report.start, view->start, sizeof(report.start));
	report.children = spawner_list(looks->spawner, &report.child_count);
	add_absent(view, looks->report_draft);
	blob_unref(*place);
	*place = report_draft_finish(looks->report_draft, report);
	free(report.children);
	report_draft_destroy(looks->report_draft);
	looks->report_draft = NULL;

	for (uint32_t i = 0; i < looks->served_count; i++) {
		looks->askers[i].collector.serial = looks->last_serial;
		if (looks->askers[i].node == NODE_HEAD)
			looks->taken(looks->arg, *place);
		else
			send_page(looks, looks->askers[i]);
	}
	looks->asker_count -= looks->served_count;
	memmove(looks->askers, looks->askers + looks->served_count,
		looks->asker_count * sizeof(*looks->askers));
	looks->rested_at = clock_now() + REST;
	timer_stop(looks->sweeper);
	timer_start(looks->sweeper, KEEP_REPORTS);
	schedule(looks);
}

static void on_stacks(void *arg, const struct envelope *reply)
{
	report_draft_take_stacks(((struct looks *) arg)->report_draft,
				 reply->from.address.node, reply->message);
}

static void on_call_over(void *arg)
{
	struct looks *looks = arg;

	if (--looks->open_count)
		return;
	if (!looks->wants_stacks) {
		publish(looks);
		return;
	}
	looks->wants_stacks = false;
	looks->open_count++;
	rpc_gather(looks->view->rpc, looks->answered, looks->answered_count,
		   &(struct rpc_request){ REQUEST(CALL_STACKS, NULL),
					  .timeout = STACKS_SECONDS,
					  .reply = on_stacks,
					  .done = on_call_over, .arg = looks });
}

static void on_members(void *arg, const struct envelope *reply)
{
	if (reply->message)
		report_draft_take_members(((struct looks *) arg)->report_draft,
					  reply->message);
}

static void on_snapshot(void *arg, const struct envelope *reply)
{
	const struct msg_snapshot *shot = reply->message;
	uint32_t node = reply->from.address.node;
	struct looks *looks = arg;
	struct msg_proc_set_name name;

	if (!shot)
		return;
	looks->answered[looks->answered_count++] = node;
	view_take_times(looks->view, node, &shot->times);
	report_draft_take_snapshot(looks->report_draft, node, shot);
	while (report_draft_next_unknown(looks->report_draft, &name, &node)) {
		looks->open_count++;
		rpc_gather(looks->view->rpc, &node, 1,
			   &(struct rpc_request){ REQUEST(CALL_MEMBERS, &name),
						  .timeout = ANSWER_SECONDS,
						  .reply = on_members,
						  .done = on_call_over,
						  .arg = looks });
	}
}

static void begin(void *arg)
{
	struct looks *looks = arg;
	const struct view *view = looks->view;
	uint32_t count = 0,
		 *nodes = mem_alloc(view->job->node_count, sizeof(*nodes));

	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (view_is_listening(view, node))
			nodes[count++] = node;
	looks->served_count = looks->asker_count;
	for (uint32_t i = 0; i < looks->asker_count; i++)
		looks->wants_stacks |= looks->askers[i].collector.with_stacks;
	looks->report_draft = report_draft_create(view->job);
	looks->answered =
		mem_resize(looks->answered, count + 1, sizeof(*nodes));
	looks->answered_count = 0;
	looks->open_count = 1;
	rpc_gather(view->rpc, nodes, count,
		   &(struct rpc_request){ REQUEST(CALL_SNAPSHOT, NULL),
					  .timeout = ANSWER_SECONDS,
					  .reply = on_snapshot,
					  .done = on_call_over, .arg = looks });
	free(nodes);
}

static void on_get_status(void *arg, const struct envelope *call)
{
	struct asker asker = { call->from.address.node,
			       *(struct msg_get_status *) call->message };
	struct looks *looks = arg;

	if (asker.collector.serial) {
		send_page(looks, asker);
	} else if (looks->asker_count < ASKERS_MAX) {
		looks->askers[looks->asker_count++] = asker;
		schedule(looks);
	}
}

void looks_take_stacks(struct looks *looks, collector_taken_f *taken, void *arg)
{
	if (looks->asker_count == ASKERS_MAX)
		return;
	looks->askers[looks->asker_count++] =
		(struct asker){ NODE_HEAD, { .with_stacks = true } };
	looks->taken = taken;
	looks->arg = arg;
	schedule(looks);
}

struct looks *looks_create(struct view *view, const struct step_end *step_end,
			   const struct spawner *spawner)
{
	struct looks *looks = mem_new(struct looks);

	looks->view = view;
	looks->step_end = step_end;
	looks->spawner = spawner;
	looks->starter = timer_new(view->base, begin, looks);
	looks->sweeper = timer_new(view->base, sweep, looks);
	rpc_serve(view->rpc, CALL_GET_STATUS, on_get_status, looks);
	return looks;
}

void looks_destroy(struct looks *looks)
{
	if (!looks)
		return;
	sweep(looks);
	report_draft_destroy(looks->report_draft);
	timer_free(looks->starter);
	timer_free(looks->sweeper);
	free(looks->answered);
	free(looks);
}
