/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/losses.h"

#include <signal.h>
#include <sys/wait.h>

#include "head/node_set.h"
#include "head/verdict.h"
#include "util/timer.h"

/* For other nodes that fail alike, and for their slurmstepds' reports. */
#define GATHER_WAIT SECONDS(1)

struct losses {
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

static void bury(struct losses *losses, uint32_t rank)
{
	struct view *view = losses->view;

	if (!losses->rank_count++)
		losses->first_rank = rank;
	view_note_death(view, rank, false);
	view->processes[rank].state = PROCESS_DIED;
	view->processes[rank].wait_status = SIGKILL;
	rpc_call(view->rpc,
		 &(struct rpc_request){
			 NSPACE_HUB, NODE_HEAD,
			 REQUEST(CALL_FORGET, &(struct msg_forget){ rank }) });
}

void losses_ban(struct losses *losses, uint32_t node, const char *why)
{
	struct view *view = losses->view;
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(view->job, node, &count);
	struct msg_kin_deaths deaths = { mem_alloc(count, sizeof(*ranks)), 0,
					 SIGKILL };

	membership_mark(view->members, node, FATE_BANNED);
	declare(view, node, true, true);
	if (view->links)
		links_ban(view->links, node);
	for (uint32_t i = 0; i < count; i++)
		if (!membership_is_dead(view->members, ranks[i]))
			bury(losses, deaths.ranks[deaths.count++] = ranks[i]);
	view_tell_kin(view, &deaths);
	free(deaths.ranks);

	if (!losses->why)
		losses->why = mem_strdup(why);
	losses->any_banned = true;
	node_set_add(&losses->fresh, view->job, node);
	timer_start(losses->gathering, GATHER_WAIT);
}

void losses_stepd_lives(struct losses *losses, uint32_t node)
{
	node_set_add(&losses->with_stepd, losses->view->job, node);
}

static void tell_user(const struct losses *losses)
{
	const struct view *view = losses->view;
	char *nodes = node_set_format(&losses->fresh, view->job);
	char *ranks = losses->rank_count == 1 ?
			      mem_printf("rank %u", losses->first_rank) :
			      mem_printf("%u ranks", losses->rank_count);
	char *line = mem_printf("%s %s lost, with %s; %s: %s", nodes,
				losses->fresh.count == 1 ? "is" : "are", ranks,
				view->death_count < view->job->rank_count ?
					"the others go on" :
					"no rank is left",
				losses->why);

	srun_say(view->srun, "%s", line);
	view_log_on_node(view, NODE_HEAD, line);
	free(line);
	free(ranks);
	free(nodes);
}

void losses_flush(struct losses *losses)
{
	const struct view *view = losses->view;

	if (!losses->fresh.count || !view->in_use)
		return;
	tell_user(losses);
	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (node_set_has(&losses->fresh, node) &&
		    !node_set_has(&losses->with_stepd, node))
			srun_give_up_on(view->srun, view_node_name(view, node),
					view->nodes[node].own_job_id,
					view->nodes[node].srun_port);
	node_set_clear(&losses->fresh);
	losses->rank_count = 0;
	free(losses->why);
	losses->why = NULL;
}

static void on_gathered(void *losses)
{
	losses_flush(losses);
}

void losses_bury_rest(struct losses *losses)
{
	const struct view *view = losses->view;
	struct msg_kin_deaths deaths = {
		mem_alloc(view->job->rank_count, sizeof(uint32_t)), 0, SIGTERM
	};

	for (uint32_t rank = 0; rank < view->job->rank_count; rank++)
		if (membership_mark_dead(view->members, rank))
			deaths.ranks[deaths.count++] = rank;
	view_tell_kin(view, &deaths);
	free(deaths.ranks);
}

int losses_exit_code(const struct losses *losses)
{
	const struct view *view = losses->view;
	/* srun has no exit code for the tasks that it was told to give up. */
	int otherwise = losses->any_banned ? exit_code_for(SIGKILL) : 0;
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

struct losses *losses_create(struct view *view)
{
	struct losses *losses = mem_new(struct losses);

	losses->view = view;
	losses->gathering = timer_new(view->base, on_gathered, losses);
	rpc_serve(view->rpc, CALL_ALL_DEAD, on_all_dead, view);
	return losses;
}

void losses_destroy(struct losses *losses)
{
	if (!losses)
		return;
	timer_free(losses->gathering);
	node_set_clear(&losses->fresh);
	node_set_clear(&losses->with_stepd);
	free(losses->why);
	free(losses);
}
