/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/head.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "failure/first_failure.h"
#include "failure/rank_failures.h"
#include "failure/stall_inquiry.h"
#include "failure/stepd_reports.h"
#include "failure/transport_warnings.h"
#include "head/rank_requests.h"
#include "recovery/lost_nodes.h"
#include "recovery/saved_results.h"
#include "spawn/parent.h"
#include "status/collector.h"
#include "status/stats.h"
#include "status/step_log.h"
#include "status/time_limit.h"
#include "tools/listener.h"

/* For agents' last reports, which race with Slurm's own. */
#define REPORT_WAIT SECONDS(1)
/* No rank is left to take data, so no agent stays a second time. */
#define STATS_WAIT (AGENT_STAY + SECONDS(1))

enum head_phase {
	HEAD_RUNNING,
	/* srun's tasks have ended; we wait for the agents' last reports. */
	HEAD_FINISHING,
	/* Only spawned steps and the session may still need us. */
	HEAD_RETIRED,
};

struct head {
	struct view view;
	enum head_phase phase;
	struct timer *retirement, *reason_wait;
	bool srun_gone;
	uint32_t started_count, link_count;

	struct deadlines *deadlines;
	struct step_end *step_end;
	struct transport_warnings *transport_warnings;
	struct early_exits *early_exits;
	struct failures *failures;
	struct inquiries *inquiries;
	struct silent_nodes *silent_nodes;
	struct stats *stats;
	struct router *router;
	struct session *session;
	struct spawner *spawner;
	struct requests *requests;
	struct reports *reports;
	struct collector *collector;
	struct tools *tools;
	struct lost_nodes *lost_nodes;
	struct saved_results *saved_results;
	struct time_limit *time_limit;
	struct first_failure first_failure;
	struct step_log *log;
};

static bool wants_stats(const struct head *head)
{
	return head->stats;
}

static bool reports_are_in(const struct head *head)
{
	const struct view *view = &head->view;
	/* A quick step may end before we have heard from its nodes at all. */
	bool all_needed = wants_stats(head) || view->plan ||
			  view->death_count || head->first_failure.count ||
			  step_is_logged(view->step);

	if (wants_stats(head) && stats_are_due(head->stats) && head->link_count)
		return false;
	return membership_count(view->members, FATE_ENDED) ==
	       (all_needed && !step_end_is_decided(head->step_end) ?
			view->job->node_count :
			membership_count(view->members,
					 FATE_JOINED | FATE_ENDED));
}

/* Something that the head's own end may wait for has happened. */
static void check_end(void *arg)
{
	struct head *head = arg;
	int exit_code;

	if (head->phase == HEAD_FINISHING && reports_are_in(head)) {
		timer_stop(head->retirement);
		timer_start(head->retirement, 0);
	}
	if (head->phase != HEAD_RETIRED || spawner_has_children(head->spawner))
		return;
	step_end_note(head->step_end, EVENT_FINISHED);
	exit_code = step_end_exit_code(head->step_end);
	if (!exit_code)
		exit_code = spawner_exit_code(head->spawner);
	srun_bye(head->view.srun,
		 exit_code ? exit_code :
			     lost_nodes_exit_code(head->lost_nodes));
	if (head->srun_gone)
		session_leave(head->session);
}

static void retire(void *arg)
{
	struct head *head = arg;
	struct view *view = &head->view;

	if (head->phase == HEAD_RETIRED)
		return;
	head->phase = HEAD_RETIRED;
	lost_nodes_flush(head->lost_nodes);
	transport_warnings_flush(head->transport_warnings);
	inquiries_flush(head->inquiries);
	step_end_note(head->step_end, EVENT_FINISHED);
	if (view->step->settings.number[SETTING_RECOVERY] &&
	    step_end_exit_code(head->step_end))
		lost_nodes_mark_rest_dead(head->lost_nodes);
	if (wants_stats(head))
		stats_print(head->stats);
	first_failure_tell(&head->first_failure, view, head->step_end);

	tools_tell_of_end(head->tools,
			  step_end_exit_code(head->step_end) % SRUN_SUCCESS);
	spawner_end_daemons(head->spawner);
	links_destroy(view->links);
	view->links = NULL;
	for (uint32_t node = 0; node < view->job->node_count; node++)
		router_node_ended(head->router, node);
	rpc_call(view->rpc,
		 &(struct rpc_request){ NSPACE_HUB, NODE_HEAD,
					REQUEST(CALL_RETIRE, NULL) });
	check_end(head);
}

static void on_srun_finishing(void *arg)
{
	struct head *head = arg;

	head->phase = HEAD_FINISHING;
	timer_start(head->retirement,
		    wants_stats(head) || head->view.death_count ? STATS_WAIT :
								  REPORT_WAIT);
	check_end(head);
}

static void on_srun_gone(void *arg)
{
	struct head *head = arg;
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (head->phase == HEAD_RUNNING)
		time_limit_step_ended(head->time_limit);
	/* We may stay for the session, but srun's reader must see its end. */
	if (null >= 0) {
		dup2(null, STDOUT_FILENO);
		dup2(null, STDERR_FILENO);
		close(null);
	}
	head->srun_gone = true;
	if (head->phase != HEAD_RETIRED || spawner_has_children(head->spawner))
		step_end_note(head->step_end, EVENT_SRUN_GONE);
	retire(head);
	check_end(head);
}

static void end_node(struct head *head, uint32_t node)
{
	if (view_node_state(&head->view, node) == NODE_ENDED)
		return;
	view_end_node(&head->view, node);
	router_node_ended(head->router, node);
	step_end_note(head->step_end, EVENT_CHANGE);
	check_end(head);
}

static void on_ban(void *arg, uint32_t node, const char *why)
{
	struct head *head = arg;

	lost_nodes_ban(head->lost_nodes, node, why);
	spawner_avoid(head->spawner, view_node_name(&head->view, node));
	end_node(head, node);
}

static void note_use(struct head *head)
{
	struct view *view = &head->view;

	if (view->in_use)
		return;
	view->in_use = true;
	srun_in_use(view->srun);
	lost_nodes_flush(head->lost_nodes);
}

static bool on_agent_failed(void *arg, const struct stepd_report *report)
{
	struct head *head = arg;
	struct view *view = &head->view;
	uint32_t node = report->node;

	if (report->is_needed)
		note_use(head);
	if (view->nodes[node].started &&
	    step_end_survives(head->step_end, node, report->why)) {
		lost_nodes_stepd_lives(head->lost_nodes, node);
		return view->in_use;
	}
	view->nodes[node].unexplained = false;
	step_end_report_node(head->step_end, EVENT_UNSERVED, node, report->why);
	membership_mark(view->members, node, FATE_LEFT);
	end_node(head, node);
	return false;
}

/* Slurm gives srun no mpi.conf. */
static void on_settings(void *arg, const struct envelope *call)
{
	const struct msg_settings *told = call->message;
	const struct head *head = arg;
	struct view_node *node = &head->view.nodes[call->from.address.node];
	struct step *step = head->view.step;

	node->srun_port = told->srun_port;
	node->own_job_id = told->own_job_id;
	for (size_t id = 0; id < SETTING_COUNT; id++)
		if (setting_table[id].key)
			step->settings.number[id] = told->number[id];
	if (!step->settings.number[SETTING_TOOLS])
		tools_shut_out(head->tools);
	time_limit_start(head->time_limit);
}

static void on_master(void *arg, const struct envelope *call)
{
	const struct head *head = arg;

	rpc_tell(head->view.rpc, NODE_ALL, CALL_MASTER,
		 (struct msg_master *) call->message);
}

static void on_started(void *arg, const struct envelope *call)
{
	const struct msg_started *started = call->message;
	uint32_t node = call->from.address.node, count;
	struct head *head = arg;
	struct view *view = &head->view;
	const uint32_t *ranks = job_node_ranks(view->job, node, &count);

	for (uint32_t i = 0; i < count && i < started->count; i++) {
		struct process_entry *process = &view->processes[ranks[i]];

		process->pid = started->pids[i];
		if (process->state == PROCESS_NOT_STARTED)
			process->state = PROCESS_RUNNING;
	}
	view->nodes[node].started = true;
	if (started->problem) {
		char *text = mem_printf("a spawned rank %s", started->problem);

		step_end_report_node(head->step_end, EVENT_FAULT, node, text);
		free(text);
	} else if (++head->started_count == view->job->node_count) {
		parent_tell_started(&head->view);
	}
}

static void on_activity(void *arg, const struct envelope *call)
{
	const struct msg_flag *may_wait = call->message;
	uint32_t node = call->from.address.node;
	struct head *head = arg;
	struct view *view = &head->view;

	view->nodes[node].in_use = true;
	note_use(head);
	view_set_idle(view, node,
		      !may_wait->is_set ||
			      view_node_state(view, node) == NODE_ENDED);
	step_end_note(head->step_end, EVENT_CHANGE);
}

static void on_done(void *arg, const struct envelope *call)
{
	const struct msg_done *done = call->message;
	uint32_t node = call->from.address.node;
	struct head *head = arg;
	struct view *view = &head->view;

	view_take_end(view, node, done);
	first_failure_take(&head->first_failure, done);
	time_limit_node_done(head->time_limit, node, done->was_signalled);
	view->is_past_time_limit = time_limit_is_reached(head->time_limit);
	if (view->was_signalled && !step_end_is_decided(head->step_end))
		time_limit_step_ended(head->time_limit);
	step_log_take(head->log, call);
	end_node(head, node);
}

static void on_nonsense(void *arg, uint32_t node)
{
	const struct head *head = arg;

	step_end_report_node(
		head->step_end, EVENT_IMPAIRED, node,
		"its agent sent srun a message that makes no sense: install the same pmix_fab everywhere");
}

static void on_message(void *arg, uint32_t node, uint8_t type,
		       struct blob *message)
{
	struct head *head = arg;
	struct envelope envelope;

	if (view_is_banned(&head->view, node))
		return;
	if (type != MESSAGE_ENVELOPE || !envelope_open(&envelope, message)) {
		on_nonsense(head, node);
		return;
	}
	router_post(head->router, &envelope);
	blob_unref(envelope.body);
}

static void on_joined(void *arg, uint32_t node)
{
	struct head *head = arg;

	head->link_count++;
	if (view_node_state(&head->view, node) != NODE_AWAITED)
		return;
	membership_mark(head->view.members, node, FATE_JOINED);
	view_take_times(
		&head->view, node,
		&(struct start_times){ { clock_now() - head->view.began_at } });
}

static void report_unexplained(void *arg)
{
	struct head *head = arg;

	for (uint32_t node = 0; node < head->view.job->node_count; node++)
		if (head->view.nodes[node].unexplained)
			step_end_report_node(
				head->step_end, EVENT_FAULT, node,
				"the agent has gone while its ranks ran: it has died, or has ended them while the node was cut off; see that node's slurmd log");
}

/* If an agent has died, its slurmstepd says why; other programs may be fine. */
static void on_ended(void *arg, uint32_t node, enum link_end end,
		     const char *why)
{
	struct head *head = arg;
	struct view_node *ended = &head->view.nodes[node];

	head->link_count--;
	membership_mark(head->view.members, node, FATE_LEFT);
	if (end != LINK_END_LEFT)
		membership_mark(head->view.members, node, FATE_VANISHED);
	if (end != LINK_END_LEFT &&
	    step_end_survives(
		    head->step_end, node,
		    end == LINK_END_SILENT ?
			    "no answer comes from there: check the power and the network" :
			    "the agent has gone: see slurmd's log there")) {
		check_end(head);
		return;
	}
	ended->unexplained =
		end == LINK_END_DIED && ended->in_use && !ended->idle;
	if (ended->unexplained)
		timer_start(head->reason_wait, REPORT_WAIT);
	if (end == LINK_END_SILENT &&
	    view_node_state(&head->view, node) != NODE_ENDED)
		step_end_lose_node(head->step_end, node);
	end_node(head, node);
	check_end(head);
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	const struct head *head = arg;

	if (trouble == LINK_TROUBLE_FATAL)
		step_end_report(
			head->step_end,
			(struct fault){ .incident.event = EVENT_IMPAIRED,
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

static void on_time_left(void *arg, int seconds)
{
	struct head *head = arg;

	requests_take_time_left(head->requests, seconds);
	time_limit_take_time_left(head->time_limit, seconds);
}

static void on_allocated(void *arg, const char *host)
{
	spawner_take_allocated(((struct head *) arg)->spawner, host);
}

static void on_allocation_told(void *arg, bool is_whole)
{
	spawner_allocation_told(((struct head *) arg)->spawner, is_whole);
}

static void on_post(void *arg, uint32_t peer, const struct envelope *envelope)
{
	router_post(((struct head *) arg)->router, envelope);
}

static void on_outbound(void *arg, const struct envelope *envelope)
{
	const struct head *head = arg;

	if (!strcmp(envelope->to.nspace, head->view.job->nspace))
		tools_post(head->tools, envelope);
	else
		session_post(head->session, envelope);
}

static void on_step_end_speaking(void *arg)
{
	inquiries_flush(((struct head *) arg)->inquiries);
}

static void on_terminating(void *arg)
{
	const struct head *head = arg;

	for (uint32_t node = 0; node < head->view.job->node_count; node++)
		silent_nodes_watch(head->silent_nodes, node,
				   SILENCE_WHEN_NEEDED);
}

static void on_all_died(void *arg)
{
	parent_tell(&((struct head *) arg)->view, CHILD_DISMISSED, 0);
}

static void on_family_ends(void *arg, enum child_news how, int exit_code)
{
	struct head *head = arg;

	parent_tell(&head->view, how, exit_code);
	spawner_end_children(head->spawner);
}

struct head *head_create(struct event_base *base, struct step *step,
			 struct job *job, const struct spawn_plan *plan)
{
	static const struct srun_ops srun_ops = { on_srun_finishing,
						  on_srun_gone, on_time_left,
						  on_allocated,
						  on_allocation_told };
	static const struct rpc_ops rpc_ops = { .post = on_post,
						.nonsense = on_nonsense };
	static const struct step_end_ops step_end_ops = { on_step_end_speaking,
							  on_terminating,
							  on_all_died, on_ban,
							  on_family_ends };
	struct head *head = mem_new(struct head);
	struct view *view = &head->view;
	struct membership *members =
		membership_create(job->node_count, job->rank_count);

	head->deadlines = deadlines_create(base, NULL, NULL);
	head->retirement = timer_new(base, retire, head);
	head->reason_wait = timer_new(base, report_unexplained, head);
	*view = (struct view){
		.base = base,
		.step = step,
		.job = job,
		.plan = plan,
		.began_at = clock_now(),
		.members = members,
		.srun = srun_create(base, &srun_ops, head),
		.rpc = rpc_create(&(struct rpc_config){ base, head->deadlines,
							job, NODE_HEAD,
							RPC_NO_TIMEOUT,
							members },
				  &rpc_ops, head),
		.nodes = mem_alloc(job->node_count, sizeof(*view->nodes)),
		.processes =
			mem_alloc(job->rank_count, sizeof(*view->processes)),
	};
	view_serve(view);
	rpc_serve(view->rpc, CALL_SETTINGS, on_settings, head);
	rpc_serve(view->rpc, CALL_STARTED, on_started, head);
	rpc_serve(view->rpc, CALL_ACTIVITY, on_activity, head);
	rpc_serve(view->rpc, CALL_DONE, on_done, head);
	rpc_serve(view->rpc, CALL_MASTER, on_master, head);

	head->router = router_create(view, on_outbound, head);
	head->step_end = step_end_create(view, &step_end_ops, head);
	head->lost_nodes = lost_nodes_create(view);
	head->saved_results = saved_results_create(view->rpc, members);
	head->transport_warnings =
		transport_warnings_create(view, head->step_end);
	head->log =
		step_log_create(view, head->step_end, head->transport_warnings);
	head->silent_nodes = silent_nodes_create(view, head->step_end);
	head->early_exits = early_exits_create(view, head->step_end);
	head->failures =
		failures_create(view, head->step_end, head->early_exits);
	head->inquiries = inquiries_create(
		view, head->step_end, head->early_exits, head->silent_nodes);
	if (!(head->session = session_create(view, head->router))) {
		head_destroy(head);
		return NULL;
	}
	head->spawner = spawner_create(view, head->step_end, head->session,
				       check_end, head);
	head->requests = requests_create(view);
	head->collector = collector_create(view, head->step_end, head->spawner);
	head->time_limit = time_limit_create(view, head->collector);
	rpc_call(view->rpc, &(struct rpc_request){ NSPACE_HUB, NODE_HEAD,
						   REQUEST(CALL_JOIN, NULL) });
	return head;
}

void head_listen(struct head *head, const struct links_config *config,
		 const struct head_address *address)
{
	struct view *view = &head->view;
	char text[HEAD_ADDRESS_BYTES];

	view->links = links_create(view->base, config, &head_links_ops, head);
	head->reports = reports_create(view, address->report_token,
				       on_agent_failed, head);
	if (view->step->settings.number[SETTING_STATS])
		head->stats = stats_create(view, check_end, head);
	head_address_format(address, text);
	srun_ready(view->srun, text);
	/* Only now, as srun has been waiting to launch. */
	head->tools = tools_create(view, head->router);
}

void head_destroy(struct head *head)
{
	if (!head)
		return;
	links_destroy(head->view.links);
	reports_destroy(head->reports);
	stats_destroy(head->stats);
	tools_destroy(head->tools);
	step_log_destroy(head->log);
	time_limit_destroy(head->time_limit);
	collector_destroy(head->collector);
	requests_destroy(head->requests);
	spawner_destroy(head->spawner);
	session_destroy(head->session);
	inquiries_destroy(head->inquiries);
	free(head->failures);
	early_exits_destroy(head->early_exits);
	silent_nodes_destroy(head->silent_nodes);
	transport_warnings_destroy(head->transport_warnings);
	saved_results_destroy(head->saved_results);
	lost_nodes_destroy(head->lost_nodes);
	step_end_destroy(head->step_end);
	router_destroy(head->router);
	rpc_destroy(head->view.rpc);
	membership_destroy(head->view.members);
	deadlines_destroy(head->deadlines);
	srun_destroy(head->view.srun);
	timer_free(head->retirement);
	timer_free(head->reason_wait);
	job_destroy(head->view.job);
	free(head->view.nodes);
	free(head->view.processes);
	free(head);
}
