/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/node.h"

#include <errno.h>
#include <string.h>

#include "util/log.h"
#include "util/process_state.h"

static bool tasks_are_paused(void *arg)
{
	const struct node *node = arg;
	bool any = false;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (rank->exited || !rank->pid)
			continue;
		if (!process_is_paused(rank->pid))
			return false;
		any = true;
	}
	return any;
}

static void on_post(void *arg, uint32_t peer, const struct envelope *envelope)
{
	const struct node *node = arg;

	if (!node->headless)
		links_post(node->links, peer, envelope);
}

void node_note_nonsense(struct node *node, uint32_t peer)
{
	char *text = mem_printf(
		"%s sent a message that makes no sense here: install the same pmix_fab everywhere",
		peer < node->job->node_count ? node->job->node_names[peer] :
					       "srun");

	node->ops->failure(node->arg, FAILURE_NODE, NULL, 0, text);
	free(text);
}

static void on_nonsense(void *arg, uint32_t peer)
{
	node_note_nonsense(arg, peer);
}

static void on_calls_changed(void *arg)
{
	node_update_busy(arg);
}

static void on_stranded(void *arg)
{
	const struct node *node = arg;

	node->ops->stranded(node->arg);
}

void node_init(struct node *node, struct event_base *base,
	       const struct step *step, const struct job *job,
	       const struct node_ops *ops, void *arg)
{
	static const struct rpc_ops rpc_ops = { on_post, on_nonsense,
						on_calls_changed, on_stranded };
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(job, step->node, &count);

	*node = (struct node){
		.base = base,
		.step = step,
		.job = job,
		.self = step->node,
		.ranks = mem_alloc(count, sizeof(*node->ranks)),
		.rank_count = count,
		.ops = ops,
		.arg = arg,
	};
	for (uint32_t i = 0; i < count; i++)
		node->ranks[i].rank = ranks[i];
	node->members = membership_create(job->node_count, job->rank_count);
	node->deadlines = deadlines_create(base, tasks_are_paused, node);
	node->rpc = rpc_create(
		&(struct rpc_config){ base, node->deadlines, job, node->self,
				      node_timeout(node, 0), node->members },
		&rpc_ops, node);
}

void node_fini(struct node *node)
{
	rpc_destroy(node->rpc);
	deadlines_destroy(node->deadlines);
	membership_destroy(node->members);
	free(node->ranks);
}

struct rank *node_rank(const struct node *node, uint32_t rank)
{
	const struct job *job = node->job;

	if (rank >= job->rank_count || job->rank_node[rank] != node->self)
		return NULL;
	return &node->ranks[job->local_rank[rank]];
}

void node_rank_joined(struct node *node, struct rank *rank, pid_t program,
		      bool uses_pmi)
{
	node->is_needed = true;
	rank->has_used_pmix |= !uses_pmi;
	if (!rank->connection_count) {
		rank->is_finalising = rank->finalised_alone = false;
		node->ops->rank_joining(node->arg, rank, program);
		rank->state = RANK_INITIALIZED;
		rank->program = program;
		rank->uses_pmi = uses_pmi;
		rank->aborted = rank->left = false;
		node->ops->rank_changed(node->arg, rank);
	}
	rank->connection_count++;
}

void node_rank_parted(struct node *node, struct rank *rank, bool finalised)
{
	if (!rank->connection_count || --rank->connection_count)
		return;
	if (finalised) {
		rank->state = RANK_FINALIZED;
		node->ops->rank_changed(node->arg, rank);
	} else {
		node->ops->rank_lost(node->arg, rank);
	}
}

void node_fail_caller(struct node *node, const char *why)
{
	node->is_needed = true;
	node->ops->failure(node->arg, FAILURE_NODE, NULL, 0, why);
}

void node_refused(struct node *node, const char *server, int64_t owner)
{
	char *text;

	if (owner == -EMFILE) {
		node_fail_caller(node, OUT_OF_FILES_TEXT);
	} else if (owner < 0) {
		text = mem_printf(
			"the %s server turned away a process, as the kernel did not name its owner (%s); load the tcp_diag module",
			server, strerror((int) -owner));
		node_fail_caller(node, text);
		free(text);
	} else if (!node->warned_of_stranger) {
		text = mem_printf(
			"the %s server turned away a process of uid %jd, as the job's is %u; if that was a rank in a container, run it under the job's own uid",
			server, (intmax_t) owner, node->step->uid);
		log_debug("%s", text);
		rpc_tell(node->rpc, NODE_HEAD, CALL_WARNING,
			 &(struct msg_text){ text });
		node->warned_of_stranger = true;
		free(text);
	}
}

bool node_recovers(const struct node *node)
{
	return node->step->settings.number[SETTING_RECOVERY];
}

pid_t node_rank_process(const struct rank *rank)
{
	return rank->connection_count && rank->program ? rank->program :
							 rank->pid;
}

void node_reach(struct node *node, enum start_part part)
{
	if (!node->reached[part] && (!part || node->reached[part - 1]))
		node->reached[part] = clock_now();
}

struct start_times node_start_times(const struct node *node)
{
	struct start_times times = { 0 };

	for (size_t part = START_TASKS;
	     part < START_PART_COUNT && node->reached[part]; part++)
		times.spans[part] =
			MAX(node->reached[part] - node->reached[part - 1], 1);
	return times;
}

const char *node_name(const struct node *node)
{
	return node->job->node_names[node->self];
}

uint32_t node_timeout(const struct node *node, uint32_t seconds)
{
	return seconds ? seconds : node->step->settings.number[SETTING_TIMEOUT];
}

void node_update_busy(struct node *node)
{
	if (node->links)
		links_set_busy(node->links, rpc_is_waiting(node->rpc) ||
						    node->entered_count);
}
