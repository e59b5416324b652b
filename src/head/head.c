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
#include "head/router.h"
#include "head/session.h"
#include "head/spawner.h"
#include "head/srun.h"
#include "head/stats.h"
#include "head/trouble.h"
#include "head/verdict.h"

/* For agents' last reports, which race with Slurm's own. */
#define REPORT_WAIT SECONDS(1)
/* No rank is left to take data, so no agent stays a second time. */
#define STATS_WAIT (AGENT_STAY + SECONDS(1))

const char *head_node_name(const struct head *head, uint32_t node)
{
	return head->step->node_names[node];
}

void head_send(struct head *head, uint32_t node, enum message_type type,
	       struct blob *body)
{
	uint32_t end = node == NODE_ALL ? head->job->node_count : node + 1;

	for (node = node == NODE_ALL ? 0 : node; head->links && node < end;
	     node++)
		if (head->node_states[node] != NODE_ENDED)
			(type == MESSAGE_KILL ? links_send_urgent : links_send)(
				head->links, node, type, &body, body != NULL);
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
	verdict_flush(head->verdict);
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
	verdict_flush(head->verdict);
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
		verdict_cancel(head->verdict);
	retire(head);
	head_check_end(head);
}

static void end_node(struct head *head, uint32_t node)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(head->job, node, &count);

	if (head->node_states[node] == NODE_ENDED)
		return;
	head->joined_count -= head->node_states[node] == NODE_JOINED;
	head->ended_count++;
	head->node_states[node] = NODE_ENDED;
	for (uint32_t i = 0; i < count; i++)
		if (head->process_states[ranks[i]] != PROCESS_DIED)
			head->process_states[ranks[i]] = PROCESS_ENDED;
	router_node_ended(head->router, node);
	head_check_end(head);
}

void head_agent_failed(struct head *head, uint32_t node, const char *why)
{
	verdict_take_reason(head->verdict, node, why);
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
	if (*(problem = get_text(in))) {
		char *text = mem_printf("a spawned rank %s", problem);

		verdict_fail_node(head->verdict, node, text, false);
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
	struct blob *body;

	put_u32(&out, node);
	body = blob_from_writer(&out);
	head_send(head, NODE_ALL, MESSAGE_NODE_LOST, body);
	blob_unref(body);
	return true;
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
	case MESSAGE_NEVER_CAME:
		return inquiries_take_never_came(head->inquiries, &in);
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
		verdict_fail_node(
			head->verdict, node,
			"its agent sent srun a message that makes no sense: install the same pmix_fab everywhere",
			false);
}

static void on_joined(void *arg, uint32_t node)
{
	struct head *head = arg;

	if (head->node_states[node] != NODE_AWAITED)
		return;
	head->node_states[node] = NODE_JOINED;
	head->joined_count++;
}

static void on_ended(void *arg, uint32_t node, enum link_end end,
		     const char *why)
{
	struct head *head = arg;

	stats_set_due(head->stats, node, false);
	if (head->node_states[node] == NODE_ENDED) {
		head->cut_short[node] = end != LINK_END_LEFT;
		head_check_end(head);
		return;
	}
	if (end == LINK_END_SILENT)
		verdict_fail_node(
			head->verdict, node,
			"the node has stopped answering: check its power and its network",
			true);
	else if (end == LINK_END_DIED)
		verdict_await_reason(head->verdict, node);
	end_node(head, node);
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	const struct head *head = arg;

	if (trouble == LINK_TROUBLE_FATAL)
		verdict_fail(head->verdict, EXIT_FAILURE, "srun's host: %s",
			     why);
}

const struct links_ops head_links_ops = {
	.receive = on_message,
	.joined = on_joined,
	.ended = on_ended,
	.trouble = on_trouble,
};

struct head *head_create(struct event_base *base, const struct step *step,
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
		.node_states =
			mem_alloc(job->node_count, sizeof(*head->node_states)),
		.cut_short =
			mem_alloc(job->node_count, sizeof(*head->cut_short)),
		.pids = mem_alloc(job->rank_count, sizeof(*head->pids)),
		.process_states = mem_alloc(job->rank_count,
					    sizeof(*head->process_states)),
		.retirement = timer_new(base, retire, head),
		.srun = srun_create(base, &srun_ops, head),
		.stats = stats_create(job->node_count),
	};
	head->verdict = verdict_create(head);
	head->troubles = troubles_create(head);
	head->inquiries = inquiries_create(head);
	head->router = router_create(head);
	head->spawner = spawner_create(head);
	return head;
}
