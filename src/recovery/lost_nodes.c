/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "recovery/lost_nodes.h"

#include <signal.h>
#include <sys/wait.h>

#include "failure/step_end.h"
#include "step/node_set.h"
#include "util/timer.h"

/* For other nodes that fail alike, and for their slurmstepds' reports. */
#define GATHER_WAIT SECONDS(1)

struct lost_nodes {
	struct view *view;
	/* Those not yet told of, their living ranks, and the first's cause. */
	struct node_set fresh;
	uint32_t rank_count, first_rank;
	char *why;
	struct node_set with_stepd;
	struct timer *gathering;
	bool any_banned;
};

static void declare(const struct view *view, uint32_t node, bool is_banned,
		    bool is_down)
{
	membership_mark(view->members, node, FATE_LOST);
	rpc_tell(view->rpc, NODE_ALL, CALL_NODE_LOST,
		 &(struct msg_loss){ node, membership_epoch(view->members),
				     is_banned, is_down });
}

static void on_all_dead(void *view, const struct envelope *call)
{
	const struct msg_flag *by_slurm = call->message;

	declare(view, call->from.address.node, false, by_slurm->is_set);
}

static void mark_dead(struct lost_nodes *lost_nodes, uint32_t rank)
{
	struct view *view = lost_nodes->view;

	if (!lost_nodes->rank_count++)
		lost_nodes->first_rank = rank;
	view_note_death(view, rank, false);
	view->processes[rank].state = PROCESS_DIED;
	view->processes[rank].wait_status = SIGKILL;
	rpc_call(view->rpc,
		 &(struct rpc_request){
			 NSPACE_HUB, NODE_HEAD,
			 REQUEST(CALL_FORGET, &(struct msg_forget){ rank }) });
}

void lost_nodes_ban(struct lost_nodes *lost_nodes, uint32_t node,
		    const char *why)
{
	struct view *view = lost_nodes->view;
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(view->job, node, &count);
	struct msg_session_deaths deaths = { mem_alloc(count, sizeof(*ranks)),
					     0, SIGKILL };

	membership_mark(view->members, node, FATE_BANNED);
	declare(view, node, true, true);
	if (view->links)
		links_ban(view->links, node);
	for (uint32_t i = 0; i < count; i++)
		if (!membership_is_dead(view->members, ranks[i]))
			mark_dead(lost_nodes,
				  deaths.ranks[deaths.count++] = ranks[i]);
	view_tell_session_ranks(view, &deaths);
	free(deaths.ranks);

	if (!lost_nodes->why)
		lost_nodes->why = mem_strdup(why);
	lost_nodes->any_banned = true;
	node_set_add(&lost_nodes->fresh, view->job, node);
	timer_start(lost_nodes->gathering, GATHER_WAIT);
}

void lost_nodes_stepd_lives(struct lost_nodes *lost_nodes, uint32_t node)
{
	node_set_add(&lost_nodes->with_stepd, lost_nodes->view->job, node);
}

static void tell_user(const struct lost_nodes *lost_nodes)
{
	const struct view *view = lost_nodes->view;
	char *nodes = node_set_format(&lost_nodes->fresh, view->job);
	char *ranks = lost_nodes->rank_count == 1 ?
			      mem_printf("rank %u", lost_nodes->first_rank) :
			      mem_printf("%u ranks", lost_nodes->rank_count);
	char *line = mem_printf(
		"%s %s lost, with %s; %s: %s", nodes,
		lost_nodes->fresh.count == 1 ? "is" : "are", ranks,
		view->death_count < view->job->rank_count ? "the others go on" :
							    "no rank is left",
		lost_nodes->why);

	srun_say(view->srun, "%s", line);
	view_log_on_node(view, NODE_HEAD, line);
	free(line);
	free(ranks);
	free(nodes);
}

void lost_nodes_flush(struct lost_nodes *lost_nodes)
{
	const struct view *view = lost_nodes->view;

	if (!lost_nodes->fresh.count || !view->in_use)
		return;
	tell_user(lost_nodes);
	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (node_set_has(&lost_nodes->fresh, node) &&
		    !node_set_has(&lost_nodes->with_stepd, node))
			srun_give_up_on(view->srun, view_node_name(view, node),
					view->nodes[node].own_job_id,
					view->nodes[node].srun_port);
	node_set_clear(&lost_nodes->fresh);
	lost_nodes->rank_count = 0;
	free(lost_nodes->why);
	lost_nodes->why = NULL;
}

static void on_gathered(void *lost_nodes)
{
	lost_nodes_flush(lost_nodes);
}

void lost_nodes_mark_rest_dead(struct lost_nodes *lost_nodes)
{
	const struct view *view = lost_nodes->view;
	struct msg_session_deaths deaths = {
		mem_alloc(view->job->rank_count, sizeof(uint32_t)), 0, SIGTERM
	};

	for (uint32_t rank = 0; rank < view->job->rank_count; rank++)
		if (membership_mark_dead(view->members, rank))
			deaths.ranks[deaths.count++] = rank;
	view_tell_session_ranks(view, &deaths);
	free(deaths.ranks);
}

int lost_nodes_exit_code(const struct lost_nodes *lost_nodes)
{
	const struct view *view = lost_nodes->view;
	/* srun has no exit code for the tasks that it was told to give up. */
	int otherwise = lost_nodes->any_banned ? exit_code_for(SIGKILL) : 0;
	int worst = 0;

	if (!view->death_count || !view->in_use)
		return 0;
	for (uint32_t rank = 0; rank < view->job->rank_count; rank++) {
		const struct view_node *node =
			&view->nodes[view->job->rank_node[rank]];
		int status = view->processes[rank].wait_status;

		if (membership_is_dead(view->members, rank))
			continue;
		if (!node->done || status == WAIT_STATUS_UNKNOWN)
			return 0;
		if (status)
			worst = MAX(worst, exit_code_for(status));
	}
	if (worst)
		return worst;
	return view_has_survivor(view) && !view->cancelled ? SRUN_SUCCESS :
							     otherwise;
}

struct lost_nodes *lost_nodes_create(struct view *view)
{
	struct lost_nodes *lost_nodes = mem_new(struct lost_nodes);

	lost_nodes->view = view;
	lost_nodes->gathering = timer_new(view->base, on_gathered, lost_nodes);
	rpc_serve(view->rpc, CALL_ALL_DEAD, on_all_dead, view);
	return lost_nodes;
}

void lost_nodes_destroy(struct lost_nodes *lost_nodes)
{
	if (!lost_nodes)
		return;
	timer_free(lost_nodes->gathering);
	node_set_clear(&lost_nodes->fresh);
	node_set_clear(&lost_nodes->with_stepd);
	free(lost_nodes->why);
	free(lost_nodes);
}
