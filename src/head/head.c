/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The head's parts wired up: what agents tell it, and how it ends. */
#include "head/head.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/control.h"
#include "common/timer.h"
#include "head/failure.h"
#include "head/inquiry.h"
#include "head/needed.h"
#include "head/router.h"
#include "head/session.h"
#include "head/silence.h"
#include "head/spawner.h"
#include "head/srun.h"
#include "head/stats.h"
#include "head/trouble.h"
#include "head/verdict.h"

/* For agents' last reports, which race with Slurm's own. */
#define REPORT_WAIT SECONDS(1)
/* No rank is left to take data, so no agent stays a second time. */
#define STATS_WAIT (AGENT_STAY + SECONDS(1))
/* For the nodes of a detached step to join, while none has. */
#define DETACHED_WAIT SECONDS(600)

const char *head_node_name(const struct head *head, uint32_t node)
{
	return head->step->node_names[node];
}

void head_send(struct head *head, uint32_t node, enum message_type type,
	       struct blob *body)
{
	/* These must not wait behind data that we relay. */
	bool urgent = type == MESSAGE_END || type == MESSAGE_SPARE ||
		      type == MESSAGE_TRACE || type == MESSAGE_PRINT;

	if (head->links &&
	    (head->nodes[node].state != NODE_ENDED || type == MESSAGE_TRACE))
		(urgent ? links_send_urgent : links_send)(head->links, node,
							  type, &body, 1);
}

void head_broadcast(struct head *head, enum message_type type,
		    struct writer *message)
{
	struct blob *body = blob_from_writer(message);

	for (uint32_t node = 0; node < head->job->node_count; node++)
		head_send(head, node, type, body);
	blob_unref(body);
}

static bool is_listening(const struct head *head, uint32_t node)
{
	return node < head->job->node_count &&
	       head->nodes[node].state == NODE_JOINED &&
	       !head->nodes[node].lost;
}

/* To `wanted` or, if that one is not listening, to the first that is. */
static void send_text(struct head *head, uint32_t wanted,
		      enum message_type type, const char *text)
{
	uint32_t count = head->job->node_count, node = wanted;
	struct writer out = { 0 };
	struct blob *body;

	for (uint32_t next = 0; !is_listening(head, node) && next < count;
	     next++)
		node = is_listening(head, next) ? next : wanted;
	if (node >= count)
		return;
	put_text(&out, text);
	body = blob_from_writer(&out);
	head_send(head, node, type, body);
	blob_unref(body);
}

void head_trace(struct head *head, uint32_t node, const char *line)
{
	send_text(head, node, MESSAGE_TRACE, line);
}

static void print_on_node(void *arg, const char *text)
{
	send_text(arg, 0, MESSAGE_PRINT, text);
}

static bool wants_stats(const struct head *head)
{
	return head->step->settings.number[SETTING_STATS];
}

static void retire(void *arg)
{
	struct head *head = arg;

	if (head->phase == HEAD_RETIRED)
		return;
	head->phase = HEAD_RETIRED;
	troubles_flush(head->troubles);
	inquiries_flush(head->inquiries);
	verdict_note(head->verdict, EVENT_FINISHED);
	if (wants_stats(head))
		stats_print(head->stats, head);
	links_destroy(head->links);
	head->links = NULL;
	for (uint32_t node = 0; node < head->job->node_count; node++)
		router_node_ended(head->router, node);
	router_tell(head->router, ADDRESS_OF_HUB, CALL_RETIRE, NULL);
	head_check_end(head);
}

static bool reports_are_in(const struct head *head)
{
	/* A quick step may end before we have heard from its nodes at all. */
	bool all_needed = wants_stats(head) || head->plan;

	if (stats_are_due(head->stats))
		return false;
	return all_needed && !verdict_is_made(head->verdict) ?
		       head->ended_count == head->job->node_count :
		       !head->joined_count;
}

void head_check_end(struct head *head)
{
	int exit_code;

	if (head->phase == HEAD_FINISHING && reports_are_in(head)) {
		timer_stop(head->retirement);
		timer_start(head->retirement, 0);
	}
	if (head->phase != HEAD_RETIRED || spawner_has_children(head->spawner))
		return;
	verdict_note(head->verdict, EVENT_FINISHED);
	exit_code = verdict_exit_code(head->verdict);
	srun_bye(head->srun,
		 exit_code ? exit_code : spawner_exit_code(head->spawner));
	if (head->srun_gone)
		session_leave(head->session);
}

static void on_srun_finishing(void *arg)
{
	struct head *head = arg;

	head->phase = HEAD_FINISHING;
	timer_start(head->retirement,
		    wants_stats(head) ? STATS_WAIT : REPORT_WAIT);
	head_check_end(head);
}

static void on_srun_gone(void *arg)
{
	struct head *head = arg;
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	/* We may stay for the session, but whoever reads srun must see its end.
	 */
	if (null >= 0) {
		dup2(null, STDOUT_FILENO);
		dup2(null, STDERR_FILENO);
		close(null);
	}
	head->srun_gone = true;
	if (head->phase != HEAD_RETIRED || spawner_has_children(head->spawner))
		verdict_note(head->verdict, EVENT_SRUN_GONE);
	retire(head);
	head_check_end(head);
}

static void set_idle(struct head *head, uint32_t node, bool idle)
{
	head->idle_count -= head->nodes[node].idle;
	head->idle_count += head->nodes[node].idle = idle;
	verdict_note(head->verdict, EVENT_CHANGE);
}

/* No srun tells a detached step's head of the end, or of a failed launch. */
static void watch_detached(struct head *head)
{
	if (!head->step->detached || head->phase != HEAD_RUNNING)
		return;
	timer_stop(head->retirement);
	if (head->ended_count == head->job->node_count)
		on_srun_finishing(head);
	else if (!head->joined_count)
		timer_start(head->retirement, DETACHED_WAIT);
}

static void end_node(struct head *head, uint32_t node)
{
	struct head_node *ended = &head->nodes[node];
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(head->job, node, &count);

	if (ended->state == NODE_ENDED)
		return;
	head->joined_count -= ended->state == NODE_JOINED;
	head->ended_count++;
	head->over_count += !ended->lost;
	ended->state = NODE_ENDED;
	for (uint32_t i = 0; i < count; i++)
		if (head->process_states[ranks[i]] != PROCESS_DIED)
			head->process_states[ranks[i]] = PROCESS_ENDED;
	router_node_ended(head->router, node);
	set_idle(head, node, true);
	watch_detached(head);
	head_check_end(head);
}

void head_node_lost(struct head *head, uint32_t node)
{
	struct head_node *lost = &head->nodes[node];

	head->lost_count += !lost->lost;
	head->over_count += !lost->lost && lost->state != NODE_ENDED;
	lost->lost = true;
	verdict_note(head->verdict, EVENT_CHANGE);
}

void head_agent_failed(struct head *head, uint32_t node, const char *why)
{
	head->nodes[node].unexplained = false;
	verdict_report_node(head->verdict,
			    head->nodes[node].started ? EVENT_IMPAIRED :
							EVENT_FAULT,
			    node, why);
	end_node(head, node);
}

static bool take_job(struct head *head, struct reader *in)
{
	struct job *job = job_decode(in);
	bool same = job && job->node_count == head->job->node_count &&
		    job->rank_count == head->job->rank_count &&
		    !strcmp(job->nspace, head->job->nspace);

	job_destroy(same ? head->job : job);
	if (same)
		head->job = job;
	return same;
}

static bool take_start(struct head *head, uint32_t node, struct reader *in)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(head->job, node, &count);
	const char *problem;

	for (uint32_t i = 0; i < count; i++) {
		head->pids[ranks[i]] = get_u32(in);
		if (head->process_states[ranks[i]] == PROCESS_NOT_STARTED)
			head->process_states[ranks[i]] = PROCESS_RUNNING;
	}
	head->nodes[node].started = true;
	if (*(problem = get_text(in))) {
		char *text = mem_printf("a spawned rank %s", problem);

		verdict_report_node(head->verdict, EVENT_FAULT, node, text);
		free(text);
	} else if (++head->started_count == head->job->node_count) {
		spawner_step_started(head->spawner);
	}
	return reader_done(in);
}

static bool take_envelope(struct head *head, struct blob *message)
{
	struct envelope envelope;

	if (!envelope_open(&envelope, message))
		return false;
	router_post(head->router, &envelope);
	blob_unref(envelope.body);
	return true;
}

static bool take_output(struct head *head, struct reader *in)
{
	bool to_stdout = get_u8(in);

	srun_print(head->srun, to_stdout, get_text(in));
	return reader_done(in);
}

static bool take_all_dead(struct head *head, uint32_t node)
{
	struct writer out = { 0 };

	put_u32(&out, node);
	head_broadcast(head, MESSAGE_NODE_LOST, &out);
	return true;
}

static bool take_settings(struct head *head, struct reader *in)
{
	for (size_t id = 0; id < SETTING_COUNT; id++)
		head->step->settings.number[id] = get_u32(in);
	return reader_done(in);
}

static bool take_activity(struct head *head, uint32_t node, struct reader *in)
{
	bool may_wait = get_u8(in);

	if (!head->in_use)
		srun_in_use(head->srun);
	head->in_use = head->nodes[node].in_use = true;
	set_idle(head, node,
		 !may_wait || head->nodes[node].state == NODE_ENDED);
	return reader_done(in);
}

static bool take_stats(struct head *head, uint32_t node, struct reader *in)
{
	bool sound = stats_take(head->stats, node, in);

	head_check_end(head);
	return sound;
}

static bool dispatch(struct head *head, uint32_t node, uint8_t type,
		     struct blob *message)
{
	struct reader in = blob_reader(message);

	switch (type) {
	case MESSAGE_ENVELOPE:
		return take_envelope(head, message);
	case MESSAGE_JOB:
		return take_job(head, &in);
	case MESSAGE_STARTED:
		return take_start(head, node, &in);
	case MESSAGE_SETTINGS:
		return take_settings(head, &in);
	case MESSAGE_ACTIVITY:
		return take_activity(head, node, &in);
	case MESSAGE_EXITS:
		return failure_take_exits(head, &in);
	case MESSAGE_FAILURE:
		return failure_take(head, node, &in);
	case MESSAGE_TROUBLE:
		return troubles_take(head->troubles, node, &in);
	case MESSAGE_WARNING:
		return troubles_take_warning(head->troubles, node, &in);
	case MESSAGE_STALLED:
		return inquiries_take_stall(head->inquiries, &in);
	case MESSAGE_ABSENT:
		return inquiries_take_answer(head->inquiries, node, &in);
	case MESSAGE_OUTPUT:
		return take_output(head, &in);
	case MESSAGE_ALL_DEAD:
		return take_all_dead(head, node);
	case MESSAGE_DONE:
		stats_set_due(head->stats, node, wants_stats(head));
		end_node(head, node);
		return reader_done(&in);
	case MESSAGE_STATS:
		return take_stats(head, node, &in);
	default:
		return false;
	}
}

static void on_message(void *arg, uint32_t node, uint8_t type,
		       struct blob *message)
{
	struct head *head = arg;

	if (!dispatch(head, node, type, message))
		verdict_report_node(
			head->verdict, EVENT_FAULT, node,
			"its agent sent srun a message that makes no sense: install the same pmix_fab everywhere");
}

static void on_joined(void *arg, uint32_t node)
{
	struct head *head = arg;

	if (head->nodes[node].state != NODE_AWAITED)
		return;
	head->nodes[node].state = NODE_JOINED;
	head->joined_count++;
	watch_detached(head);
}

static void report_unexplained(void *arg)
{
	struct head *head = arg;

	for (uint32_t node = 0; node < head->job->node_count; node++)
		if (head->nodes[node].unexplained)
			verdict_report_node(
				head->verdict, EVENT_FAULT, node,
				"the agent has gone while its ranks ran: it has died, or has ended them while the node was cut off; see that node's slurmd log");
}

/* If an agent has died, its slurmstepd says why; other programs may be fine. */
static void on_ended(void *arg, uint32_t node, enum link_end end,
		     const char *why)
{
	struct head *head = arg;
	struct head_node *ended = &head->nodes[node];

	stats_set_due(head->stats, node, false);
	ended->cut_short = end != LINK_END_LEFT;
	ended->unexplained =
		end == LINK_END_DIED && ended->in_use && !ended->idle;
	if (ended->unexplained)
		timer_start(head->reason_wait, REPORT_WAIT);
	if (end == LINK_END_SILENT && ended->state != NODE_ENDED)
		head_node_lost(head, node);
	end_node(head, node);
	head_check_end(head);
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	const struct head *head = arg;

	if (trouble == LINK_TROUBLE_FATAL)
		verdict_report(
			head->verdict,
			(struct charge){ .incident.event = EVENT_IMPAIRED,
					 .node = NODE_HEAD,
					 .exit_code = EXIT_FAILURE },
			"srun's host: %s", why);
}

const struct links_ops head_links_ops = {
	.receive = on_message,
	.joined = on_joined,
	.ended = on_ended,
	.trouble = on_trouble,
};

struct head *head_create(struct event_base *base, struct step *step,
			 struct job *job, const struct spawn_plan *plan)
{
	static const struct srun_ops srun_ops = { on_srun_finishing,
						  on_srun_gone };
	struct head *head = mem_new(struct head);

	*head = (struct head){
		.base = base,
		.step = step,
		.job = job,
		.plan = plan,
		.nodes = mem_alloc(job->node_count, sizeof(*head->nodes)),
		.pids = mem_alloc(job->rank_count, sizeof(*head->pids)),
		.process_states = mem_alloc(job->rank_count,
					    sizeof(*head->process_states)),
		.retirement = timer_new(base, retire, head),
		.reason_wait = timer_new(base, report_unexplained, head),
		.srun = srun_create(base, &srun_ops, head),
		.stats = stats_create(job->node_count),
	};
	head->verdict = verdict_create(head);
	head->troubles = troubles_create(head);
	head->needed = needed_create(head);
	head->inquiries = inquiries_create(head);
	head->silence = silence_create(head);
	head->router = router_create(head);
	head->spawner = spawner_create(head);
	if (step->detached)
		srun_divert_output(head->srun, print_on_node);
	watch_detached(head);
	return head;
}
