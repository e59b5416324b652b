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
#include <unistd.h>

#include "agent/pmi_front.h"
#include "agent/spool.h"
#include "agent/tasks.h"
#include "common/log.h"
#include "common/text.h"
#include "common/timer.h"
#include "fabric/fabric.h"
#include "host/host.h"
#include "node/meeting.h"
#include "node/names.h"

#define TEXT_BYTES_MAX 1024
/* Exits that come together are reported together. */
#define NEVER_CAME_DELAY MILLISECONDS(100)
/* Together, they stay within the time that the plugin gives us. */
#define LINGER_MAX SECONDS(2)
#define LINGER_CHECK_INTERVAL MILLISECONDS(10)
#define LEAVE_MAX SECONDS(2)

struct agent {
	struct node node;
	struct agent_config config;
	struct tasks *tasks;
	struct pmi_front *pmi;

	/* Ranks that exited without initialising, and are not yet reported. */
	uint32_t *never_came, never_came_count;
	struct timer *never_came_timer;
	uint32_t exited_count;

	bool joined, any_initialized, any_died;
	/* The step is ending, so nobody needs us to stay. */
	bool failing;
	bool leaving, owes_stats;
	usec_t linger_until;
	struct timer *linger_timer, *exit_timer;
};

static bool in_recovery(const struct agent *agent)
{
	return agent->node.step->settings.number[SETTING_RECOVERY];
}

/* With no head, the step can only be ended here, by killing its tasks. */
static void fail_alone(struct agent *agent, const char *why)
{
	char line[TEXT_BYTES_MAX], *text;

	if (agent->failing)
		return;
	agent->failing = true;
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
	if (kind == FAILURE_NODE && agent->failing)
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
	agent->failing = true;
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

static void report_stats(void *arg)
{
	struct agent *agent = arg;
	uint64_t stats[STAT_COUNT];
	struct links_stats links;
	struct writer out = { 0 };

	if (!agent->owes_stats)
		return;
	agent->owes_stats = false;
	links_get_stats(agent->node.links, &links);
	meetings_get_stats(agent->node.meetings, stats);
	stats[STAT_FABRIC_BYTES] = links.fabric_bytes;
	stats[STAT_TCP_BYTES] = links.tcp_bytes;
	stats[STAT_RELAYED_BYTES] = links.relayed_bytes;
	stats[STAT_FALLBACKS] = links.fallbacks;
	for (size_t i = 0; i < STAT_COUNT; i++)
		put_u64(&out, stats[i]);
	put_text(&out, links.provider);
	node_send(&agent->node, LINK_HEAD, MESSAGE_STATS, &out);
}

static void exit_now(void *arg)
{
	struct agent *agent = arg;

	/* If a peer has held us up for too long. */
	report_stats(agent);
	links_destroy(agent->node.links);
	fabric_remove_shared_files();
	close(agent->config.spool_lock);
	tasks_bye(agent->tasks);
	_exit(EXIT_SUCCESS);
}

static void exit_soon(void *arg)
{
	const struct agent *agent = arg;

	timer_stop(agent->exit_timer);
	timer_start(agent->exit_timer, 0);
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

/* The files go first, so that they are gone when srun exits. */
static void leave(void *arg)
{
	struct agent *agent = arg;
	const struct step *step = agent->node.step;
	usec_t now = clock_now(), patience = LEAVE_MAX;

	spool_clean(step->server_dir, step->client_dir);
	if (agent->node.headless)
		exit_now(agent);
	node_send(&agent->node, LINK_HEAD, MESSAGE_DONE, &(struct writer){ 0 });
	agent->leaving = true;
	agent->owes_stats = step->settings.number[SETTING_STATS];
	/* The time that lingering did not take may go to passing data on. */
	if (!agent->failing && now < agent->linger_until)
		patience += agent->linger_until - now;
	timer_start(agent->exit_timer, patience);
	links_leave(agent->node.links);
}

static void linger(void *arg)
{
	struct agent *agent = arg;

	if (!agent->failing && !agent->node.headless &&
	    clock_now() < agent->linger_until &&
	    (agent->any_died || meetings_needed(agent->node.meetings)))
		timer_start(agent->linger_timer, LINGER_CHECK_INTERVAL);
	else if (agent->any_initialized)
		host_finish(leave, agent);
	else
		leave(agent);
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

	if (end.cancelled && !agent->failing)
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
	agent->linger_until = clock_now() + LINGER_MAX;
	timer_start(agent->linger_timer, 0);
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
		agent->failing = true;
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
	int error = agent->leaving ? 0 : dispatch(agent, peer, type, message);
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
	if (agent->leaving)
		exit_soon(agent);
	node->headless = true;
	/* The head ends the step, but that cannot reach us any more. */
	if (agent->joined && end == LINK_END_SILENT)
		fail_alone(agent, "srun's host has stopped answering");
	else if (meetings_are_open(node->meetings) || rpc_is_waiting(node->rpc))
		on_stranded(agent);
	else if (agent->failing)
		tasks_kill(agent->tasks);
}

static void on_peer_ended(void *arg, uint32_t peer, enum link_end end,
			  const char *why)
{
	struct agent *agent = arg;

	if (peer == LINK_HEAD)
		lose_head(agent, end, why);
	/* The head ends the step for a death; ranks need no error before it. */
	else if (end != LINK_END_LEFT)
		return;
	rpc_peer_ended(agent->node.rpc, peer);
	meetings_peer_ended(agent->node.meetings, peer);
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
		.drained = report_stats,
		.left = exit_soon,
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
	agent->linger_timer = timer_new(base, linger, agent);
	agent->exit_timer = timer_new(base, exit_now, agent);

	connect_to_head(agent);
	if (config->step->settings.number[SETTING_PMI])
		agent->pmi = pmi_front_create(node, config->plan);
	agent->tasks = tasks_create(node, agent->pmi, config->share_listener,
				    &tasks_ops, agent);
	host_attach(node);
	if (node->links)
		links_open_fabric(node->links);
}
