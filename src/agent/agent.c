/* SPDX-License-Identifier: GPL-2.0-or-later */
/* It reports to the head, and to its own policy what the head may not hear. */
#include "agent/agent.h"

#include <errno.h>
#include <sys/wait.h>

#include "agent/bulletin.h"
#include "agent/departure.h"
#include "agent/ending.h"
#include "agent/pmi_front.h"
#include "agent/tasks.h"
#include "common/log.h"
#include "common/timer.h"
#include "host/host.h"
#include "node/meeting.h"
#include "node/names.h"

/* For the head to end the step, before ranks hear that a node is gone. */
#define VERDICT_WAIT SECONDS(3)

struct agent {
	struct node node;
	struct agent_config config;
	struct tasks *tasks;
	struct pmi_front *pmi;
	struct departure *departure;
	struct bulletin *bulletin;
	struct ending *ending;
	uint32_t exited_count;

	/* Nodes that have gone without a goodbye, unknown to the ranks. */
	uint32_t *vanished, vanished_count;
	struct timer *vanished_timer;

	bool any_initialized, any_died, node_failed;
};

static void report(struct agent *agent, enum failure_kind kind,
		   struct rank *rank, int code, unsigned flags,
		   const char *text)
{
	static const enum agent_event events[FAILURE_KIND_COUNT] = {
		[FAILURE_ABORT] = AGENT_RANK_ABORTED,
		[FAILURE_DEATH] = AGENT_RANK_DIED,
		[FAILURE_PROTOCOL] = AGENT_RANK_ABORTED,
		[FAILURE_NODE] = AGENT_NODE_FAILED,
		[FAILURE_STEPD] = AGENT_STEPD_DIED,
	};
	bool death = kind == FAILURE_DEATH;
	char *why;

	bulletin_failure(agent->bulletin, kind, rank, code, flags, text);
	agent->node.verdict_due |=
		!death || code || node_recovers(&agent->node);
	if (death && (!code || flags & EXIT_SIGNALLED))
		return;
	why = rank ? mem_printf("rank %u %s%s", rank->rank,
				death ? "exited without calling " : "failed: ",
				text) :
		     mem_strdup(text);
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
	       rank && rank->program != rank->pid ? EXIT_WRAPPED : 0, text);
}

static void on_stranded(void *arg)
{
	const struct agent *agent = arg;

	ending_note(
		agent->ending, AGENT_STRANDED,
		"a rank needs other nodes, but there is no srun to bring them together: do not detach srun, and let this node reach its ports");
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

static void on_rank_changed(void *arg, struct rank *rank)
{
	struct agent *agent = arg;

	if (!agent->any_initialized)
		meetings_prepare(agent->node.meetings);
	agent->any_initialized = true;
	if (rank->state == RANK_FINALIZED)
		names_rank_ended(&agent->node, rank);
	bulletin_update(agent->bulletin);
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
	rank->abort_text = NULL;
	if (node_recovers(&agent->node)) {
		meetings_rank_died(agent->node.meetings, rank->rank);
		if (agent->pmi)
			pmi_front_excuse(agent->pmi, rank);
	}
	if (abort_text)
		report(agent, FAILURE_ABORT, rank,
		       WIFEXITED(end.wait_status) ?
			       WEXITSTATUS(end.wait_status) :
			       EXIT_FAILURE,
		       end.flags, abort_text);
	else if (!rank->aborted)
		report(agent, FAILURE_DEATH, rank, end.wait_status, end.flags,
		       rank->uses_pmi ? "PMI_Finalize" : "PMIx_Finalize");
	free(abort_text);
	names_rank_ended(&agent->node, rank);
}

static void on_task_exited(void *arg, struct rank *rank, struct rank_end end)
{
	struct agent *agent = arg;

	bulletin_exit(agent->bulletin, rank, end);
	if (++agent->exited_count < agent->node.rank_count)
		return;

	if (!agent->node.step->detached)
		tasks_forget_stderr(agent->tasks);
	bulletin_flush(agent->bulletin);
	if (agent->any_died && node_recovers(&agent->node))
		node_send(&agent->node, LINK_HEAD, MESSAGE_ALL_DEAD,
			  &(struct writer){ 0 });
	departure_start(agent->departure, agent->any_initialized);
}

static void on_tasks_started(void *arg, const char *problem)
{
	struct agent *agent = arg;
	struct writer out = { 0 };

	for (uint32_t i = 0; i < agent->node.rank_count; i++)
		put_u32(&out, (uint32_t) agent->node.ranks[i].pid);
	put_text(&out, problem);
	node_send(&agent->node, LINK_HEAD, MESSAGE_STARTED, &out);
}

static void on_stepd_died(void *arg)
{
	struct agent *agent = arg;

	on_failure(
		agent, FAILURE_STEPD, NULL, 0,
		"slurmstepd died: look for a crash or the out-of-memory killer in the node's logs");
}

static bool take_rank_died(struct agent *agent, struct reader *in)
{
	uint32_t rank = get_below(in, agent->node.job->rank_count);
	int wait_status = (int) get_u32(in);

	if (!reader_done(in))
		return false;
	meetings_rank_died(agent->node.meetings, rank);
	host_rank_died(rank, wait_status);
	return true;
}

static bool take_node_lost(struct agent *agent, struct reader *in)
{
	uint32_t lost = get_below(in, agent->node.job->node_count);

	if (!reader_done(in))
		return false;
	meetings_node_lost(agent->node.meetings, lost);
	return true;
}

/* Returns 0 or -errno. */
static int dispatch(struct agent *agent, uint32_t peer, uint8_t type,
		    struct blob *message)
{
	struct reader in = blob_reader(message);

	switch (type) {
	case MESSAGE_ENVELOPE:
		return rpc_receive(agent->node.rpc, message) ? 0 : -EPROTO;
	case MESSAGE_COLLECTIVE:
	case MESSAGE_STAND_IN:
	case MESSAGE_INQUIRE:
		return meetings_receive(agent->node.meetings, peer, type,
					message);
	case MESSAGE_RANK_DIED:
		return take_rank_died(agent, &in) ? 0 : -EPROTO;
	case MESSAGE_NODE_LOST:
		return take_node_lost(agent, &in) ? 0 : -EPROTO;
	case MESSAGE_END:
		ending_note(agent->ending, AGENT_TOLD_TO_END, NULL);
		return 0;
	case MESSAGE_SPARE:
		agent->node.verdict_due = false;
		ending_note(agent->ending, AGENT_TOLD_TO_SPARE, NULL);
		return 0;
	case MESSAGE_RUN_ALONE:
		if (agent->pmi)
			pmi_front_run_alone(agent->pmi, get_u8(&in));
		return 0;
	case MESSAGE_TRACE:
		log_note("%s", get_text(&in));
		return 0;
	case MESSAGE_PRINT:
		tasks_print(agent->tasks, get_text(&in));
		return 0;
	default:
		return -EPROTO;
	}
}

static void on_message(void *arg, uint32_t peer, uint8_t type,
		       struct blob *message)
{
	struct agent *agent = arg;
	const struct job *job = agent->node.job;
	int error = departure_is_announced(agent->departure) &&
				    type != MESSAGE_TRACE ?
			    0 :
			    dispatch(agent, peer, type, message);
	const char *sender =
		peer < job->node_count ? job->node_names[peer] : "srun";
	char *text;

	if (!error)
		return;
	if (error == -ENOBUFS)
		text = mem_printf(
			"%s sent too much for collectives that this node's ranks have not entered: keep fewer open at once",
			sender);
	else
		text = mem_printf(
			"%s sent a message that makes no sense here: install the same pmix_fab everywhere",
			sender);
	on_failure(agent, FAILURE_NODE, NULL, 0, text);
	free(text);
}

static void on_joined(void *arg, uint32_t peer)
{
	struct agent *agent = arg;

	if (!agent->node.step->detached)
		tasks_forget_stderr(agent->tasks);
}

static void lose_head(struct agent *agent, const char *why)
{
	struct node *node = &agent->node;

	log_debug("the head is gone: %s", why);
	if (departure_is_announced(agent->departure))
		departure_finish(agent->departure);
	node->headless = true;
	ending_note(agent->ending, AGENT_HEAD_LOST, NULL);
	if (meetings_are_open(node->meetings) || rpc_is_waiting(node->rpc))
		on_stranded(agent);
}

static void fail_requests_to(struct agent *agent, uint32_t peer)
{
	rpc_peer_ended(agent->node.rpc, peer);
	meetings_peer_ended(agent->node.meetings, peer);
}

/* The step goes on, so their ranks had ended, but not all was passed on. */
static void give_up_on_vanished(void *arg)
{
	struct agent *agent = arg;

	while (agent->vanished_count && !agent->node.failing)
		fail_requests_to(agent,
				 agent->vanished[--agent->vanished_count]);
}

static void on_peer_ended(void *arg, uint32_t peer, enum link_end end,
			  const char *why)
{
	struct agent *agent = arg;

	if (peer == LINK_HEAD)
		lose_head(agent, why);
	if (peer == LINK_HEAD || end == LINK_END_LEFT) {
		fail_requests_to(agent, peer);
		return;
	}
	agent->vanished = mem_resize(agent->vanished, agent->vanished_count + 1,
				     sizeof(*agent->vanished));
	agent->vanished[agent->vanished_count++] = peer;
	timer_start(agent->vanished_timer, VERDICT_WAIT);
}

static void on_drained(void *arg)
{
	const struct agent *agent = arg;

	departure_drained(agent->departure);
}

static void on_left(void *arg)
{
	const struct agent *agent = arg;

	departure_finish(agent->departure);
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	struct agent *agent = arg;
	bool fabric_only =
		agent->config.links->transport == LINK_TRANSPORT_FABRIC;
	struct writer out = { 0 };

	log_debug("trouble with peer %u: %s", peer, why);
	put_u32(&out, trouble);
	put_u8(&out, trouble == LINK_TROUBLE_FATAL ||
			     (fabric_only && trouble != LINK_TROUBLE_TCP_PEER));
	put_u32(&out, peer);
	put_text(&out, why);
	node_send(&agent->node, LINK_HEAD, MESSAGE_TROUBLE, &out);
}

/* The head of a detached step does not see the step's environment. */
static void tell_settings(struct node *node)
{
	struct writer out = { 0 };

	for (size_t id = 0; id < SETTING_COUNT; id++)
		put_u32(&out, node->step->settings.number[id]);
	node_send(node, LINK_HEAD, MESSAGE_SETTINGS, &out);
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
	struct writer out = { 0 };

	node->headless = !agent->config.links;
	if (node->headless)
		return;
	node->links =
		links_create(node->base, agent->config.links, &ops, agent);
	if (node->step->detached)
		tell_settings(node);
	/* srun does not tell the head what the ranks run. */
	if (node_rank(node, 0)) {
		job_encode(node->job, &out);
		node_send(node, LINK_HEAD, MESSAGE_JOB, &out);
	}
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
	agent->bulletin = bulletin_create(node);
	agent->vanished_timer = timer_new(base, give_up_on_vanished, agent);

	connect_to_head(agent);
	if (config->pmi_listener >= 0)
		agent->pmi = pmi_front_create(node, config->pmi_listener,
					      config->plan);
	agent->tasks = tasks_create(node, agent->pmi, config->share_listener,
				    &tasks_ops, agent);
	agent->ending = ending_create(node, agent->tasks);
	agent->departure =
		departure_create(node, agent->tasks, config->spool_lock);
	host_attach(node);
	if (node->links)
		links_open_fabric(node->links);
}
