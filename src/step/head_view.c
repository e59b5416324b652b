/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "step/head_view.h"

#include <string.h>

/* Ranks may notice a death, and finish, before we hear of it. */
#define DEATH_NEWS_DELAY SECONDS(2)

const char *view_node_name(const struct view *view, uint32_t node)
{
	return view->step->node_names[node];
}

void view_take_times(struct view *view, uint32_t node,
		     const struct start_times *times)
{
	for (size_t part = 0; part < START_PART_COUNT; part++)
		if (times->spans[part] > view->start[part].span)
			view->start[part] =
				(struct slowest){ times->spans[part], node };
}

void view_take_end(struct view *view, uint32_t node,
		   const struct msg_done *done)
{
	usec_t now = clock_now();
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(view->job, node, &count);

	view->nodes[node].done = true;
	view->was_signalled |= done->was_signalled;
	if (done->any_succeeded)
		view->succeeded_at = MAX(view->succeeded_at,
					 now - MIN(done->since_success, now));
	view_take_times(view, node, &done->times);
	for (uint32_t i = 0; i < count && i < done->count; i++)
		view->processes[ranks[i]].wait_status = done->wait_statuses[i];
}

void view_note_death(struct view *view, uint32_t rank, bool by_slurm)
{
	usec_t now = clock_now();

	membership_mark_dead(view->members, rank);
	view->death_count++;
	view->survival_from =
		MAX(view->survival_from,
		    now - (by_slurm ? 0 : MIN(DEATH_NEWS_DELAY, now)));
}

bool view_has_survivor(const struct view *view)
{
	return view->succeeded_at > view->survival_from;
}

bool view_is_banned(const struct view *view, uint32_t node)
{
	return membership_has(view->members, node, FATE_BANNED);
}

void view_set_idle(struct view *view, uint32_t node, bool idle)
{
	view->idle_count -= view->nodes[node].idle;
	view->idle_count += view->nodes[node].idle = idle;
}

void view_end_node(struct view *view, uint32_t node)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(view->job, node, &count);

	membership_mark(view->members, node, FATE_ENDED);
	for (uint32_t i = 0; i < count; i++)
		if (view->processes[ranks[i]].state != PROCESS_DIED)
			view->processes[ranks[i]].state = PROCESS_ENDED;
	view_set_idle(view, node, true);
}

void view_tell_session_ranks(const struct view *view,
			     const struct msg_session_deaths *deaths)
{
	rpc_call(view->rpc, &(struct rpc_request){
				    NSPACE_HUB, NODE_ALL,
				    REQUEST(CALL_SESSION_RANKS_DIED, deaths) });
}

enum node_state view_node_state(const struct view *view, uint32_t node)
{
	return membership_has(view->members, node, FATE_ENDED)	? NODE_ENDED :
	       membership_has(view->members, node, FATE_JOINED) ? NODE_JOINED :
								  NODE_AWAITED;
}

bool view_is_listening(const struct view *view, uint32_t node)
{
	return view_node_state(view, node) == NODE_JOINED &&
	       !membership_has(view->members, node, FATE_UNREPORTED);
}

void view_log_on_node(const struct view *view, uint32_t wanted,
		      const char *text)
{
	uint32_t count = view->job->node_count, node = wanted;

	for (uint32_t next = 0; !view_is_listening(view, node) && next < count;
	     next++)
		node = view_is_listening(view, next) ? next : wanted;
	if (node < count)
		rpc_tell(view->rpc, node, CALL_TRACE,
			 &(struct msg_text){ text });
}

static void check_pset_names(const struct view *view)
{
	const char *names = view->step->settings.text[SETTING_PSETS];
	uint32_t count = 0;

	for (; names && !view->plan && *(names += strspn(names, ", \t"));
	     names += strcspn(names, ","))
		count++;
	if (count > view->job->app_count)
		srun_say(
			view->srun,
			"warning: SLURM_PMIX_FAB_PSETS has %u names, but the step has applications for only %u: give each its own line of --multi-prog",
			count, view->job->app_count);
}

static void on_job(void *arg, const struct envelope *call)
{
	struct view *view = arg;
	struct job *told = job_adopt(call->message), known = *view->job;

	if (told && told->node_count == known.node_count &&
	    told->rank_count == known.rank_count &&
	    !strcmp(told->nspace, known.nspace)) {
		*view->job = *told;
		*told = known;
		check_pset_names(view);
	} else {
		rpc_reject(view->rpc, call);
	}
	job_destroy(told);
}

static void on_question(void *arg, const struct envelope *call)
{
	const struct view *view = arg;

	if (call->call == CALL_DESCRIBE)
		rpc_reply(view->rpc, &call->from, CALL_DESCRIBE, view->job);
	else
		rpc_reply(view->rpc, &call->from, CALL_PROCESSES,
			  &(struct msg_processes){ view->processes,
						   view->job->rank_count });
}

static void on_output(void *srun, const struct envelope *call)
{
	const struct msg_output *output = call->message;

	srun_print(srun, output->to_stdout, output->text);
}

void view_serve(struct view *view)
{
	rpc_serve(view->rpc, CALL_JOB, on_job, view);
	rpc_serve(view->rpc, CALL_DESCRIBE, on_question, view);
	rpc_serve(view->rpc, CALL_PROCESSES, on_question, view);
	rpc_serve(view->rpc, CALL_OUTPUT, on_output, view->srun);
}
