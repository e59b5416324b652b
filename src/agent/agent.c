/* SPDX-License-Identifier: GPL-2.0-or-later */
/* It reports to the head, and to its own policy what the head may not hear. */
#include "agent/agent.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/peer_failures.h"
#include "agent/spool.h"
#include "agent/task_ending.h"
#include "agent/teardown.h"
#include "fence/inquiry_answers.h"
#include "fence/rank_coll.h"
#include "host/host.h"
#include "node/names.h"
#include "pmi/front_end.h"
#include "status/listener.h"
#include "status/rank_stacks.h"
#include "status/snapshot.h"
#include "tasks/rank_reports.h"
#include "tasks/tasks.h"
#include "util/log.h"

struct agent {
	struct node node;
	struct agent_config config;
	struct tasks *tasks;
	struct pmi_front *pmi;
	struct teardown *teardown;
	struct rank_reports *rank_reports;
	struct ending *ending;
	struct snapshot *snapshot;
	struct stacks *stacks;
	struct status_listener *status_listener;
	struct peer_failures *peer_failures;
	uint32_t exited_count;

	bool any_initialized, any_died, any_died_unbidden, node_failed;
};

static void report(struct agent *agent, enum failure_kind kind,
		   struct rank *rank, int code, unsigned flags,
		   const char *text)
{
	static const enum agent_event events[FAILURE_KIND_COUNT] = {
		[FAILURE_ABORT] = AGENT_RANK_ABORTED,
		[FAILURE_DEATH] = AGENT_RANK_DIED,
		[FAILURE_LEFT_EARLY] = AGENT_RANK_DIED,
		[FAILURE_TWO_PROGRAMS] = AGENT_RANK_ABORTED,
		[FAILURE_PROTOCOL] = AGENT_RANK_ABORTED,
		[FAILURE_NODE] = AGENT_NODE_FAILED,
		[FAILURE_STEPD] = AGENT_STEPD_DIED,
	};
	bool death = kind == FAILURE_DEATH;
	char *why = rank ? mem_printf("rank %u %s%s", rank->rank,
				      death ? "exited without calling " :
					      "failed: ",
				      text) :
			   mem_strdup(text);

	/* Our policy comes first, as it may find that nobody needs the node. */
	if (kind == FAILURE_NODE)
		ending_note(agent->ending, events[kind], why);
	rank_reports_failure(agent->rank_reports, kind, rank, code, flags,
			     text);
	agent->node.step_end_due |=
		!death || code || node_recovers(&agent->node);
	if (kind != FAILURE_NODE &&
	    !(death && (!code || flags & EXIT_SIGNALLED)))
		ending_note(agent->ending, events[kind], why);
	free(why);
}

static void on_failure(void *arg, enum failure_kind kind, struct rank *rank,
		       int code, const char *text)
{
	struct agent *agent = arg;

	/* Such a cause may recur at every turn of the loop. */
	if (kind == FAILURE_NODE && agent->node_failed)
		return;
	agent->node_failed |= kind == FAILURE_NODE;
	if (rank)
		rank->aborted = true;
	report(agent, kind, rank, code,
	       (rank && rank->program != rank->pid ? EXIT_WRAPPED : 0) |
		       (rank && rank->uses_pmi ? EXIT_PMI : 0),
	       text);
}

static void on_stranded(void *arg)
{
	const struct agent *agent = arg;

	ending_note(
		agent->ending, AGENT_STRANDED,
		"a rank needs other nodes, but there is no srun to bring them together: keep srun running, and let this node reach its ports");
}

static void on_overdue(void *arg, usec_t limit)
{
	const struct agent *agent = arg;

	ending_watch_head(agent->ending, limit);
}

static void on_rank_joining(void *arg, struct rank *rank, pid_t program)
{
	const struct agent *agent = arg;

	exits_program_joining(tasks_exits(agent->tasks), rank, program);
}

static bool all_have_initialised(const struct node *node)
{
	for (uint32_t i = node->rank_count; i; i--)
		if (node->ranks[i - 1].state < RANK_INITIALIZED)
			return false;
	return true;
}

static void on_rank_changed(void *arg, struct rank *rank)
{
	struct agent *agent = arg;

	if (!agent->any_initialized)
		rank_colls_prepare(agent->node.rank_colls);
	agent->any_initialized = true;
	/* It may have been cut off before that mattered. */
	if (agent->node.headless && agent->node.head_answered &&
	    node_recovers(&agent->node))
		ending_note(agent->ending, AGENT_HEAD_LOST, NULL);
	if (!agent->node.reached[START_INIT] &&
	    all_have_initialised(&agent->node))
		node_reach(&agent->node, START_INIT);
	if (rank->state == RANK_FINALIZED)
		names_rank_ended(&agent->node, rank);
	rank_reports_update(agent->rank_reports);
	tasks_rank_changed(agent->tasks);
}

static void on_rank_lost(void *arg, struct rank *rank)
{
	const struct agent *agent = arg;

	exits_program_lost(tasks_exits(agent->tasks), rank);
}

static void on_rank_died(void *arg, struct rank *rank, struct rank_end end)
{
	struct agent *agent = arg;
	char *abort_text = rank->abort_text;

	rank->state = RANK_FINALIZED;
	rank->connection_count = 0;
	rank->left = agent->any_died = true;
	agent->any_died_unbidden |= !(end.flags & EXIT_SIGNALLED);
	rank->abort_text = NULL;
	if (rank->dismissed)
		end = (struct rank_end){ 0, end.flags | EXIT_DISMISSED };
	if (node_recovers(&agent->node)) {
		membership_mark_dead(agent->node.members, rank->rank);
		if (agent->pmi)
			pmi_front_excuse(agent->pmi, rank);
	}
	if (abort_text)
		report(agent, FAILURE_ABORT, rank,
		       WIFEXITED(end.wait_status) ?
			       WEXITSTATUS(end.wait_status) :
			       EXIT_FAILURE,
		       end.flags | EXIT_PMI, abort_text);
	else if (!rank->aborted)
		report(agent, FAILURE_DEATH, rank, end.wait_status, end.flags,
		       rank->uses_pmi ? "PMI_Finalize" : "PMIx_Finalize");
	free(abort_text);
	names_rank_ended(&agent->node, rank);
}

static void on_task_exited(void *arg, struct rank *rank, struct rank_end end)
{
	struct agent *agent = arg;

	rank->wait_status = end.wait_status;
	if (rank->state == RANK_FINALIZED && !rank->left && !end.wait_status &&
	    !(end.flags & EXIT_SIGNALLED))
		agent->node.succeeded_at = clock_now();
	if (rank->finalised_alone && !rank->left && end.wait_status &&
	    end.wait_status != WAIT_STATUS_UNKNOWN &&
	    !(end.flags & EXIT_SIGNALLED) && !node_recovers(&agent->node))
		report(agent, FAILURE_LEFT_EARLY, rank, end.wait_status, 0,
		       "it has finalised while the others have not");
	rank_reports_exit(agent->rank_reports, rank, end);
	if (++agent->exited_count < agent->node.rank_count)
		return;

	tasks_forget_stderr(agent->tasks);
	rank_reports_flush(agent->rank_reports);
	teardown_start(agent->teardown,
		       agent->any_died && node_recovers(&agent->node),
		       !agent->any_died_unbidden);
}

static void on_tasks_started(void *arg, const char *problem)
{
	const struct node *node = &((struct agent *) arg)->node;
	uint32_t *pids = mem_alloc(node->rank_count, sizeof(*pids));

	for (uint32_t i = 0; i < node->rank_count; i++)
		pids[i] = (uint32_t) node->ranks[i].pid;
	rpc_tell(node->rpc, NODE_HEAD, CALL_STARTED,
		 &(struct msg_started){ pids, node->rank_count, problem });
	free(pids);
}

static void on_stepd_died(void *arg)
{
	struct agent *agent = arg;

	on_failure(
		agent, FAILURE_STEPD, NULL, 0,
		"slurmstepd died: look for a crash or the out-of-memory killer in the node's logs");
}

static void on_step_end(void *arg, const struct envelope *call)
{
	struct agent *agent = arg;
	bool spared = call->call == CALL_SPARE;

	agent->node.step_end_due &= !spared;
	ending_note(agent->ending,
		    spared ? AGENT_TOLD_TO_SPARE : AGENT_TOLD_TO_END, NULL);
}

static void on_signal(void *arg, const struct envelope *call)
{
	const struct msg_signal *asked = call->message;
	const struct proc_set whom = { .ranks = asked->ranks,
				       .rank_count = asked->count };
	const struct agent *agent = arg;
	const struct node *node = &agent->node;

	for (struct rank *rank = node->ranks;
	     rank < node->ranks + node->rank_count; rank++) {
		if (!proc_set_has(&whom, rank->rank))
			continue;
		rank->dismissed |= asked->dismisses;
		exits_signal_rank(tasks_exits(agent->tasks), rank,
				  (int) asked->signal);
	}
	rpc_reply(node->rpc, &call->from, CALL_SIGNAL_TASKS, NULL);
}

static void on_match_signal(void *arg, const struct envelope *call)
{
	const struct msg_cause *cause = call->message;
	const struct agent *agent = arg;

	exits_match_signal(tasks_exits(agent->tasks), (int) cause->signal);
	rpc_reply(agent->node.rpc, &call->from, CALL_MATCH_SIGNAL, NULL);
}

static void on_run_alone(void *pmi, const struct envelope *call)
{
	if (pmi)
		pmi_front_run_alone(
			pmi, ((struct msg_flag *) call->message)->is_set);
}

static void on_trace(void *arg, const struct envelope *call)
{
	log_note("%s", ((const struct msg_text *) call->message)->text);
}

static void take_collective(struct agent *agent, uint32_t peer,
			    struct blob *message)
{
	int error = rank_colls_receive(agent->node.rank_colls, peer, message);
	char *text;

	if (error == -ENOBUFS) {
		text = mem_printf(
			"%s sent too much for collectives that this node's ranks have not entered: keep fewer open at once",
			agent->node.job->node_names[peer]);
		on_failure(agent, FAILURE_NODE, NULL, 0, text);
		free(text);
	} else if (error) {
		node_note_nonsense(&agent->node, peer);
	}
}

static void on_message(void *arg, uint32_t peer, uint8_t type,
		       struct blob *message)
{
	struct agent *agent = arg;
	bool serving = !teardown_is_announced(agent->teardown);
	struct envelope envelope;

	if (membership_has(agent->node.members, peer, FATE_BANNED))
		return;
	if (type == MESSAGE_ENVELOPE && envelope_open(&envelope, message)) {
		if (serving || call_types[envelope.call].flags & AFTER_DONE)
			rpc_receive(agent->node.rpc, &envelope);
		blob_unref(envelope.body);
	} else if (serving && type == MESSAGE_COLLECTIVE && peer != LINK_HEAD) {
		take_collective(agent, peer, message);
	} else if (serving) {
		node_note_nonsense(&agent->node, peer);
	}
}

static void on_joined(void *arg, uint32_t peer)
{
	struct agent *agent = arg;

	agent->node.head_answered = true;
	tasks_forget_stderr(agent->tasks);
}

static void lose_head(struct agent *agent, const char *why)
{
	struct node *node = &agent->node;

	log_debug("the head is gone: %s", why);
	if (teardown_is_announced(agent->teardown))
		teardown_finish(agent->teardown);
	node->headless = true;
	ending_note(agent->ending, AGENT_HEAD_LOST, NULL);
	if (node->entered_count || rpc_is_waiting(node->rpc))
		on_stranded(agent);
}

static void on_peer_ended(void *arg, uint32_t peer, enum link_end end,
			  const char *why)
{
	struct agent *agent = arg;

	if (peer == LINK_HEAD)
		lose_head(agent, why);
	peer_failures_link_ended(agent->peer_failures, peer, end);
}

static void on_drained(void *arg)
{
	const struct agent *agent = arg;

	teardown_drained(agent->teardown);
}

static void on_left(void *arg)
{
	const struct agent *agent = arg;

	teardown_finish(agent->teardown);
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	struct agent *agent = arg;
	bool fabric_only = agent->config.links->transport == TRANSPORT_FABRIC;
	bool ends_step = trouble == LINK_TROUBLE_FATAL ||
			 (fabric_only && trouble != LINK_TROUBLE_TCP_PEER);

	log_debug("trouble with peer %u: %s", peer, why);
	rpc_tell(agent->node.rpc, NODE_HEAD, CALL_TROUBLE,
		 &(struct msg_trouble){ trouble, ends_step, peer, why });
}

static void connect_to_head(struct agent *agent)
{
	static const struct links_ops ops = {
		.receive = on_message,
		.joined = on_joined,
		.ended = on_peer_ended,
		.trouble = on_trouble,
		.drained = on_drained,
		.left = on_left,
	};
	struct node *node = &agent->node;
	struct msg_settings settings = { .srun_port = node->step->srun_port,
					 .own_job_id = node->step->own_job_id };

	node->headless = !agent->config.links;
	if (node->headless) {
		membership_mark(node->members, NODE_HEAD, FATE_LEFT);
		return;
	}
	node->links =
		links_create(node->base, agent->config.links, &ops, agent);
	memcpy(settings.number, node->step->settings.number,
	       sizeof(settings.number));
	rpc_tell(node->rpc, NODE_HEAD, CALL_SETTINGS, &settings);
	if (!node_rank(node, 0))
		return;
	rpc_tell(node->rpc, NODE_HEAD, CALL_JOB, node->job);
	if (node->step->allocated_count)
		rpc_tell(
			node->rpc, NODE_HEAD, CALL_ALLOCATED,
			&(struct msg_allocated){ node->step->allocated_list,
						 node->step->allocated,
						 node->step->allocated_count });
}

void agent_start(struct event_base *base, const struct agent_config *config)
{
	static const struct node_ops node_ops = {
		.rank_joining = on_rank_joining,
		.rank_changed = on_rank_changed,
		.rank_lost = on_rank_lost,
		.failure = on_failure,
		.stranded = on_stranded,
		.overdue = on_overdue,
	};
	static const struct tasks_ops tasks_ops = {
		.started = on_tasks_started,
		.died = on_rank_died,
		.exited = on_task_exited,
		.stepd_died = on_stepd_died,
	};
	struct agent *agent = mem_new(struct agent);
	struct node *node = &agent->node;

	agent->config = *config;
	node_init(node, base, config->step, config->job, &node_ops, agent);
	node->plan = config->plan;
	node->address = config->links && config->links->address.ss_family ?
				config->links->address :
				config->step->node_address;
	node->reached[START_LAUNCH] = config->started_at;
	node->rank_colls = rank_colls_create(node);
	inquiry_answers_serve(node);
	agent->rank_reports = rank_reports_create(node);
	agent->peer_failures = peer_failures_create(node);

	connect_to_head(agent);
	if (config->pmi_listener >= 0)
		agent->pmi = pmi_front_create(node, config->pmi_listener,
					      config->plan);
	agent->tasks = tasks_create(node, agent->pmi, config->share_listener,
				    &tasks_ops, agent);
	agent->ending = ending_create(node, agent->tasks);
	agent->teardown =
		teardown_create(node, agent->tasks, config->spool_lock);
	agent->snapshot = snapshot_create(node);
	agent->stacks = stacks_create(node, tasks_stepds(agent->tasks));
	agent->status_listener =
		status_listener_create(node, config->status_listener);
	rpc_serve(node->rpc, CALL_END_TASKS, on_step_end, agent);
	rpc_serve(node->rpc, CALL_SPARE, on_step_end, agent);
	rpc_serve(node->rpc, CALL_RUN_ALONE, on_run_alone, agent->pmi);
	rpc_serve(node->rpc, CALL_SIGNAL_TASKS, on_signal, agent);
	rpc_serve(node->rpc, CALL_MATCH_SIGNAL, on_match_signal, agent);
	rpc_serve(node->rpc, CALL_TRACE, on_trace, NULL);
	node->server = host_create(node, config->topology,
				   spool_server_dir(config->step),
				   config->pmix_listener);
	tasks_serve(agent->tasks,
		    (int[]){ config->pmix_listener, config->pmi_listener });
	if (node->links)
		links_open_fabric(node->links);
}
