/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/rank_requests.h"

#include <stdlib.h>
#include <string.h>

#include "spawn/parent.h"

#define SIGNAL_SECONDS 10
/* So that all ranks of a job may ask, and slurmctld hears one question. */
#define TIME_LEFT_FRESH SECONDS(10)
#define TIME_ASKERS_MAX 65536
#define SILENT_RANKS_TOLD_MAX 3

struct signalling {
	LIST_ENTRY(signalling) entry;
	const struct view *view;
	struct caller caller;
	enum status status;
};

struct requests {
	struct view *view;
	LIST_HEAD(, signalling) signallings;

	struct caller *time_askers;
	size_t time_asker_count;
	usec_t time_told_at, job_ends_at;
	unsigned silent_ranks_told;
};

/* A node that has gone has no rank left to signal. */
static void on_node_signalled(void *arg, const struct envelope *reply)
{
	struct signalling *signalling = arg;

	if (reply->status &&
	    view_node_state(signalling->view, reply->from.address.node) !=
		    NODE_ENDED)
		signalling->status = reply->status;
}

static void on_all_signalled(void *arg)
{
	struct signalling *signalling = arg;

	rpc_answer(signalling->view->rpc, &signalling->caller,
		   signalling->status, NULL);
	LIST_REMOVE(signalling, entry);
	free(signalling);
}

static void on_signal(void *arg, const struct envelope *call)
{
	struct requests *requests = arg;
	const struct view *view = requests->view;
	const struct msg_signal *asked = call->message;
	struct proc_set whom = { .ranks = asked->ranks,
				 .rank_count = asked->count };
	uint32_t count, running = 0, *nodes;
	struct signalling *signalling;

	if (strcmp(asked->family, view->job->family) != 0 ||
	    !proc_set_restore(&whom, view->job)) {
		rpc_refuse(view->rpc, &call->from, STATUS_NOT_ALLOWED);
		return;
	}
	if (asked->dismisses)
		parent_tell(view,
			    whom.rank_count == view->job->rank_count ?
				    CHILD_DISMISSED :
				    CHILD_THINNED,
			    0);
	nodes = proc_set_nodes(&whom, view->job, &count);
	for (uint32_t i = 0; i < count; i++)
		if (view_node_state(view, nodes[i]) != NODE_ENDED)
			nodes[running++] = nodes[i];

	signalling = mem_new(struct signalling);
	*signalling = (struct signalling){ .view = view, .caller = call->from };
	LIST_INSERT_HEAD(&requests->signallings, signalling, entry);
	rpc_gather(view->rpc, nodes, running,
		   &(struct rpc_request){
			   REQUEST(CALL_SIGNAL_TASKS, asked),
			   .timeout = SIGNAL_SECONDS,
			   .reply = on_node_signalled,
			   .done = on_all_signalled,
			   .arg = signalling,
		   });
	free(nodes);
}

/* Without one, the step's own nodes and ranks stand for it. */
static void on_allocation(void *arg, const struct envelope *call)
{
	const struct view *view = ((struct requests *) arg)->view;
	struct msg_allocation all = { view->step->allocated,
				      view->step->allocated_count };
	struct allocated_node *own = NULL;

	if (!all.count) {
		all.count = view->job->node_count;
		all.nodes = own = mem_alloc(all.count, sizeof(*own));
		for (uint32_t node = 0; node < all.count; node++) {
			own[node].name = view_node_name(view, node);
			job_node_ranks(view->job, node, &own[node].slots);
		}
	}
	rpc_reply(view->rpc, &call->from, CALL_ALLOCATION, &all);
	free(own);
}

static void tell_time_left(const struct requests *requests,
			   const struct caller *caller)
{
	usec_t left =
		requests->job_ends_at - MIN(requests->job_ends_at, clock_now());

	rpc_reply(requests->view->rpc, caller, CALL_TIME_LEFT,
		  &(struct msg_seconds){ (uint32_t) (left / SECONDS(1)) });
}

static void on_time_left(void *arg, const struct envelope *call)
{
	struct requests *requests = arg;
	size_t count = requests->time_asker_count;

	if (requests->time_told_at &&
	    clock_now() < requests->time_told_at + TIME_LEFT_FRESH) {
		tell_time_left(requests, &call->from);
	} else if (count == TIME_ASKERS_MAX) {
		rpc_refuse(requests->view->rpc, &call->from, STATUS_LIMIT);
	} else {
		if (!count)
			srun_ask_time_left(requests->view->srun);
		if (powerof2(count))
			requests->time_askers =
				mem_resize(requests->time_askers, 2 * count + 1,
					   sizeof(call->from));
		requests->time_askers[requests->time_asker_count++] =
			call->from;
	}
}

void requests_take_time_left(struct requests *requests, int seconds)
{
	requests->time_told_at = seconds < 0 ? 0 : clock_now();
	requests->job_ends_at = clock_now() + SECONDS(MAX(seconds, 0));
	for (size_t i = 0; i < requests->time_asker_count; i++)
		if (seconds < 0)
			rpc_refuse(requests->view->rpc,
				   &requests->time_askers[i],
				   STATUS_UNREACHABLE);
		else
			tell_time_left(requests, &requests->time_askers[i]);
	requests->time_asker_count = 0;
}

static void on_no_heartbeat(void *arg, const struct envelope *call)
{
	const struct msg_no_heartbeat *told = call->message;
	struct requests *requests = arg;
	const struct view *view = requests->view;

	if (requests->silent_ranks_told == SILENT_RANKS_TOLD_MAX)
		return;
	requests->silent_ranks_told++;
	srun_say(
		view->srun,
		"warning: rank %u on %s has sent no heartbeat for %u s, though it promised them: see whether it hangs",
		told->rank, view_node_name(view, call->from.address.node),
		told->seconds);
}

struct requests *requests_create(struct view *view)
{
	struct requests *requests = mem_new(struct requests);

	requests->view = view;
	rpc_serve(view->rpc, CALL_SIGNAL, on_signal, requests);
	rpc_serve(view->rpc, CALL_ALLOCATION, on_allocation, requests);
	rpc_serve(view->rpc, CALL_TIME_LEFT, on_time_left, requests);
	rpc_serve(view->rpc, CALL_NO_HEARTBEAT, on_no_heartbeat, requests);
	return requests;
}

void requests_destroy(struct requests *requests)
{
	if (!requests)
		return;
	for (struct signalling *one = LIST_FIRST(&requests->signallings), *next;
	     one; one = next) {
		next = LIST_NEXT(one, entry);
		free(one);
	}
	free(requests->time_askers);
	free(requests);
}
