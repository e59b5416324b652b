/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The agent decides little by itself: it reports to the head, which ends the
 * step if need be. It kills its tasks only when the head asks for that, or when
 * no head or slurmstepd is left to do it.
 */
#include "agent/agent.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/departure.h"
#include "agent/pmi_front.h"
#include "agent/tasks.h"
#include "common/log.h"
#include "common/text.h"
#include "common/timer.h"
#include "host/host.h"
#include "node/meeting.h"
#include "node/names.h"

#define TEXT_BYTES_MAX 1024
/* Exits that come together are reported together. */
#define NEVER_CAME_DELAY MILLISECONDS(100)
/* For the head to end the step, before ranks hear that a node is gone. */
#define VERDICT_WAIT SECONDS(3)

struct agent {
	struct node node;
	struct agent_config config;
	struct tasks *tasks;
	struct pmi_front *pmi;
	struct departure *departure;

	/* Ranks that exited without initialising, and are not yet reported. */
	uint32_t *never_came, never_came_count;
	struct timer *never_came_timer;
	uint32_t exited_count;

	/* Nodes that have gone without a goodbye, unknown to the ranks. */
	uint32_t *vanished, vanished_count;
	struct timer *vanished_timer;

	bool joined, any_initialized, any_died;
};

static bool in_recovery(const struct agent *agent)
{
	return agent->node.step->settings.number[SETTING_RECOVERY];
}

/* With no head, the step can only be ended here, by killing its tasks. */
static void fail_alone(struct agent *agent, const char *why)
{
	char line[TEXT_BYTES_MAX], *text;

	if (agent->node.failing)
		return;
	agent->node.failing = true;
	text = mem_printf("%s: %s", node_name(&agent->node), why);
	text_escape(line, sizeof(line), text);
	log_error("%s", line);
	tasks_print(agent->tasks, line);
	tasks_kill(agent->tasks);
	free(text);
}

static void on_failure(void *arg, enum failure_kind kind, struct rank *rank,
		       int code, const char *text)
{
	struct agent *agent = arg;
	struct writer out = { 0 };
	char *bounded;

	/* Such a cause may recur at every turn of the loop. */
	if (kind == FAILURE_NODE && agent->node.failing)
		return;
	bounded = mem_check(strndup(text, TEXT_BYTES_MAX));
	put_u32(&out, kind);
	put_u32(&out, rank ? rank->rank : 0);
	put_u32(&out, (uint32_t) code);
	put_text(&out, bounded);
	node_send(&agent->node, LINK_HEAD, MESSAGE_FAILURE, &out);
	free(bounded);

	if (kind == FAILURE_DEATH && in_recovery(agent))
		return;
	if (agent->node.headless && kind != FAILURE_CANCELLED) {
		bounded = rank ? mem_printf("rank %u %s: %s", rank->rank,
					    kind == FAILURE_DEATH ? "died" :
								    "failed",
					    text) :
				 mem_strdup(text);
		fail_alone(agent, bounded);
		free(bounded);
	}
	agent->node.failing = true;
}

static void on_stranded(void *arg)
{
	fail_alone(
		arg,
		"a rank needs other nodes, but there is no srun to bring them together: do not detach srun, and let this node reach its ports");
}

static void on_rank_changed(void *arg, struct rank *rank)
{
	struct agent *agent = arg;

	if (rank->state == RANK_INITIALIZED && !agent->any_initialized) {
		agent->any_initialized = true;
		meetings_prepare(agent->node.meetings);
	}
	if (rank->state == RANK_FINALIZED)
		names_rank_ended(&agent->node, rank);
}

static void on_rank_lost(void *arg, struct rank *rank)
{
	const struct agent *agent = arg;

	tasks_rank_lost(agent->tasks, rank);
}

static void report_never_came(void *arg)
{
	struct agent *agent = arg;
	struct writer out = { 0 };

	if (!agent->never_came_count)
		return;
	put_u32(&out, agent->never_came_count);
	for (uint32_t i = 0; i < agent->never_came_count; i++)
		put_u32(&out, agent->never_came[i]);
	agent->never_came_count = 0;
	node_send(&agent->node, LINK_HEAD, MESSAGE_NEVER_CAME, &out);
}

static void on_rank_died(void *arg, struct rank *rank, struct rank_end end)
{
	struct agent *agent = arg;

	rank->state = RANK_FINALIZED;
	agent->any_died = true;
	if (in_recovery(agent)) {
		meetings_rank_died(agent->node.meetings, rank->rank);
		if (agent->pmi)
			pmi_front_excuse(agent->pmi, rank);
	}
	if (rank->abort_text)
		on_failure(agent, FAILURE_ABORT, rank,
			   WIFEXITED(end.wait_status) ?
				   WEXITSTATUS(end.wait_status) :
				   EXIT_FAILURE,
			   rank->abort_text);
	/* If it had aborted, the head has heard that first. */
	on_failure(agent, end.cancelled ? FAILURE_CANCELLED : FAILURE_DEATH,
		   rank, end.wait_status,
		   rank->uses_pmi ? "PMI_Finalize" : "PMIx_Finalize");
	names_rank_ended(&agent->node, rank);
}

static void on_task_exited(void *arg, struct rank *rank, struct rank_end end)
{
	struct agent *agent = arg;

	if (end.cancelled && !agent->node.failing)
		on_failure(agent, FAILURE_CANCELLED, rank, 0, "");
	if (rank->state < RANK_INITIALIZED) {
		agent->never_came[agent->never_came_count++] = rank->rank;
		timer_start(agent->never_came_timer, NEVER_CAME_DELAY);
	}
	if (++agent->exited_count < agent->node.rank_count)
		return;

	tasks_forget_stderr(agent->tasks);
	report_never_came(agent);
	if (agent->any_died && in_recovery(agent))
		node_send(&agent->node, LINK_HEAD, MESSAGE_ALL_DEAD,
			  &(struct writer){ 0 });
	departure_start(agent->departure, agent->any_initialized,
			agent->any_died);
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
	tasks_kill(agent->tasks);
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
	case MESSAGE_REPORT_CANCEL:
		tasks_explain_exits(agent->tasks);
		return 0;
	case MESSAGE_KILL:
		agent->node.failing = true;
		tasks_kill(agent->tasks);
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
	int error = departure_is_announced(agent->departure) ?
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

	agent->joined = true;
	tasks_forget_stderr(agent->tasks);
}

static void lose_head(struct agent *agent, enum link_end end, const char *why)
{
	struct node *node = &agent->node;

	log_debug("the head is gone: %s", why);
	if (departure_is_announced(agent->departure))
		departure_finish(agent->departure);
	node->headless = true;
	/* The head ends the step, but that cannot reach us any more. */
	if (agent->joined && end == LINK_END_SILENT)
		fail_alone(agent, "srun's host has stopped answering");
	else if (meetings_are_open(node->meetings) || rpc_is_waiting(node->rpc))
		on_stranded(agent);
	else if (agent->node.failing)
		tasks_kill(agent->tasks);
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
		lose_head(agent, end, why);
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
	/* srun does not tell the head what the ranks run. */
	if (node_rank(node, 0)) {
		job_encode(node->job, &out);
		node_send(node, LINK_HEAD, MESSAGE_JOB, &out);
	}
}

void agent_start(struct event_base *base, const struct agent_config *config)
{
	static const struct node_ops node_ops = {
		.rank_changed = on_rank_changed,
		.rank_lost = on_rank_lost,
		.failure = on_failure,
		.stranded = on_stranded,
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
	agent->never_came =
		mem_alloc(node->rank_count, sizeof(*agent->never_came));
	agent->never_came_timer = timer_new(base, report_never_came, agent);
	agent->vanished_timer = timer_new(base, give_up_on_vanished, agent);

	connect_to_head(agent);
	if (config->step->settings.number[SETTING_PMI])
		agent->pmi = pmi_front_create(node, config->plan);
	agent->tasks = tasks_create(node, agent->pmi, config->share_listener,
				    &tasks_ops, agent);
	agent->departure =
		departure_create(node, agent->tasks, config->spool_lock);
	host_attach(node);
	if (node->links)
		links_open_fabric(node->links);
}
