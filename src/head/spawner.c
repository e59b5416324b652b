/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/spawner.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "head/heritage.h"
#include "head/launch.h"
#include "util/child.h"

/* srun cancels its step on SIGTERM; after SIGKILL, its helper process does. */
#define TERM_WAIT SECONDS(5)
#define REFUSALS_TOLD_MAX 3
#define MAP_LINES_MAX 256

struct child {
	TAILQ_ENTRY(child) entry;
	struct spawner *spawner;
	uint32_t ticket, size;
	struct seat *seats;
	pid_t pid;
	struct child_watch *exit_watch;
	struct timer *killer;
	/* Its number is 0 once it has had its answer. */
	struct caller caller;
	/* Empty until its tasks run. */
	char nspace[NSPACE_BYTES], step[sizeof("4294967295.4294967295")];
	char *program;
	/* We have asked for its end; and we have signalled its srun. */
	bool killed, terminated;
	/* Some or all ranks are ended on request; its parent is to be told. */
	bool thinned, dismissed, notifies;
};

struct spawner {
	struct view *view;
	struct verdict *verdict;
	struct session *session;
	/* NULL until the first spawn. */
	struct placement *placement;
	TAILQ_HEAD(, child) children;
	uint32_t child_count, last_ticket, refusals;
	int exit_code;
	void (*child_ended)(void *arg);
	void *arg;
};

static void answer(struct child *child, enum status status)
{
	struct rpc *rpc = child->spawner->view->rpc;

	if (status == STATUS_OK)
		rpc_reply(rpc, &child->caller, CALL_SPAWN,
			  &(struct msg_text){ child->nspace });
	else
		rpc_refuse(rpc, &child->caller, status);
	child->caller.number = 0;
}

static void signal_child(void *arg)
{
	struct child *child = arg;

	kill(child->pid, child->terminated ? SIGKILL : SIGTERM);
	kill(child->pid, SIGCONT);
	if (!child->terminated)
		timer_start(child->killer, TERM_WAIT);
	child->terminated = true;
}

static void end_child(struct child *child)
{
	const struct view *view = child->spawner->view;

	answer(child, STATUS_NOT_STARTED);
	if (child->killed)
		return;
	child->killed = true;
	if (!*child->nspace) {
		signal_child(child);
		return;
	}
	/* Its own head gives its ranks SIGTERM and KillWait; its srun would
	 * not. */
	rpc_call(view->rpc, &(struct rpc_request){ child->nspace, NODE_HEAD,
						   REQUEST(CALL_END, NULL) });
	timer_start(child->killer, SECONDS(view->step->kill_wait) + TERM_WAIT);
}

static void child_failed(const struct child *child, enum child_news news,
			 int exit_code)
{
	bool cancelled = news == CHILD_CANCELLED;

	if (*child->nspace && !child->killed && !child->dismissed)
		verdict_report(
			child->spawner->verdict,
			(struct charge){
				.incident = { EVENT_CHILD_FAILED, 0,
					      cancelled ? EXIT_SIGNALLED : 0 },
				.node = child->caller.address.node,
				.exit_code = exit_code,
			},
			"%s, which this step spawned, %s", child->nspace,
			cancelled ? "was cancelled" : "has failed");
}

static void child_destroy(struct child *child)
{
	struct spawner *spawner = child->spawner;

	TAILQ_REMOVE(&spawner->children, child, entry);
	spawner->child_count--;
	child_watch_free(child->exit_watch);
	timer_free(child->killer);
	free(child->seats);
	free(child->program);
	free(child);
}

static void tell_of_end(const struct child *child, int exit_code)
{
	struct msg_job_end end = { .notifies = child->notifies,
				   .exit_code = exit_code };

	memcpy(end.nspace, child->nspace, sizeof(end.nspace));
	rpc_tell(child->spawner->view->rpc, NODE_ALL, CALL_JOB_ENDED, &end);
}

static void on_child_exit(void *arg, int status)
{
	struct child *child = arg;
	struct spawner *spawner = child->spawner;

	if (*child->nspace && !child->killed && !child->dismissed && status &&
	    !(child->thinned && exit_code_for(status) > 128))
		spawner->exit_code =
			MAX(spawner->exit_code, exit_code_for(status));
	if (!WIFEXITED(status))
		child_failed(child, CHILD_FAILED, exit_code_for(status));
	answer(child, STATUS_NOT_STARTED);

	placement_give_back(spawner->placement, child->seats, child->size);
	if (*child->nspace)
		tell_of_end(child, status ? exit_code_for(status) : 0);
	child_destroy(child);
	spawner->child_ended(spawner->arg);
}

/* Takes over `seats` on success; else sets errno. */
static bool start_child(struct spawner *spawner, const struct caller *caller,
			const struct launch *launch, struct seat *seats)
{
	pid_t pid = launch->invitation ? launch_srun(launch) : -1;
	struct child *child;

	if (pid < 0)
		return false;
	child = mem_new(struct child);
	*child = (struct child){
		.spawner = spawner,
		.ticket = launch->plan->ticket,
		.size = spawn_plan_size(launch->plan),
		.seats = seats,
		.program = mem_strdup(launch->plan->apps[0].program),
		.dismissed = caller->address.node == NODE_TOOLS,
		.notifies = launch->plan->notifies,
		.pid = pid,
		.exit_watch = child_watch_new(spawner->view->base, pid,
					      on_child_exit, child),
		.killer = timer_new(spawner->view->base, signal_child, child),
		.caller = *caller,
	};
	TAILQ_INSERT_TAIL(&spawner->children, child, entry);
	spawner->child_count++;
	return true;
}

static struct child *find_child(const struct spawner *spawner, uint32_t ticket)
{
	struct child *child;

	TAILQ_FOREACH (child, &spawner->children, entry)
		if (child->ticket == ticket)
			break;
	return child;
}

static void show_map(const struct view *view, const struct launch *launch)
{
	uint32_t size = spawn_plan_size(launch->plan);

	for (uint32_t rank = 0; rank < MIN(size, MAP_LINES_MAX); rank++)
		srun_say(view->srun, "spawned rank %u of %u: %s, slot %u", rank,
			 size,
			 placement_node_name(launch->placement,
					     launch->seats[rank].node),
			 launch->seats[rank].slot);
}

static struct placement *placement_of(struct spawner *spawner)
{
	const struct view *view = spawner->view;

	if (!spawner->placement)
		spawner->placement =
			placement_create(view->step, view->job, view->plan);
	return spawner->placement;
}

static void warn_head(const struct view *view, const char *nspace,
		      const char *host)
{
	rpc_call(view->rpc,
		 &(struct rpc_request){
			 nspace, NODE_HEAD,
			 REQUEST(CALL_HOST_LOST, &(struct msg_text){ host }) });
}

static void warn_child(void *arg, const char *host)
{
	const struct child *child = arg;

	if (*child->nspace)
		warn_head(child->spawner->view, child->nspace, host);
}

void spawner_avoid(struct spawner *spawner, const char *host)
{
	const struct view *view = spawner->view;
	struct child *child;

	if (!placement_avoid(placement_of(spawner), host))
		return;
	if (view->plan)
		warn_head(view, view->plan->parent, host);
	TAILQ_FOREACH (child, &spawner->children, entry)
		warn_child(child, host);
}

static void on_host_lost(void *spawner, const struct envelope *call)
{
	spawner_avoid(spawner, ((struct msg_text *) call->message)->text);
}

static uint32_t home_of(const struct caller *caller)
{
	return caller->address.node == NODE_TOOLS ? 0 : caller->address.node;
}

/* Returns NULL, or why not, for the caller to free. */
static char *spawn(struct spawner *spawner, const struct caller *caller,
		   struct spawn_plan *plan)
{
	struct view *view = spawner->view;
	const struct job *job = view->job;
	struct launch launch = { .step = view->step, .plan = plan };
	char *text, *problem = NULL;
	struct seat *seats;

	if (view->step->has_components && plan->parent_rank < job->rank_count)
		launch.component = job->rank_app[plan->parent_rank];
	if (view->step->detached)
		return mem_strdup(
			"a step of `srun --async` has no srun to start another");
	if (launch_option(&launch, "container"))
		return mem_strdup(
			"a step of `srun --container` cannot pass its container on: use pyxis or Apptainer");
	if (spawner->child_count == CHILDREN_MAX)
		return mem_printf("%d spawned steps are running already",
				  CHILDREN_MAX);
	plan->ticket = ++spawner->last_ticket;
	launch.placement = placement_of(spawner);
	launch.seats = seats =
		placement_take(spawner->placement, plan,
			       view_node_name(view, home_of(caller)), &problem);
	if (!seats)
		return problem;

	launch.invitation = session_invitation(spawner->session);
	if (!(launch.plan_text = text = heritage_add(plan, view, &launch)))
		problem = mem_printf(
			"its arguments and added variables pass %u KiB",
			SPAWN_PLAN_MAX >> 10);
	else if (!start_child(spawner, caller, &launch, seats))
		problem = mem_printf("srun cannot be started: %s",
				     strerror(errno));
	else if (plan->shows_map)
		show_map(view, &launch);
	if (problem) {
		placement_give_back(spawner->placement, seats,
				    spawn_plan_size(plan));
		free(seats);
	}
	free(text);
	return problem;
}

static void on_spawn(void *arg, const struct envelope *call)
{
	struct spawner *spawner = arg;
	struct view *view = spawner->view;
	struct spawn_plan *plan = call->message;
	char *problem;

	if (!spawn_plan_is_sound(plan) ||
	    (call->call == CALL_SPAWN_DAEMONS &&
	     call->from.address.node != NODE_TOOLS) ||
	    verdict_is_near(spawner->verdict)) {
		rpc_refuse(view->rpc, &call->from, STATUS_BAD_REQUEST);
		return;
	}
	problem = plan->refusal ? mem_strdup(plan->refusal) :
				  spawn(spawner, &call->from, plan);
	if (!problem)
		return;
	if (spawner->refusals++ < REFUSALS_TOLD_MAX)
		srun_say(view->srun, "rank %u on %s cannot spawn %s: %s",
			 plan->parent_rank,
			 view_node_name(view, home_of(&call->from)),
			 plan->apps[0].program, problem);
	rpc_refuse(view->rpc, &call->from,
		   plan->refusal ? STATUS_NOT_SUPPORTED : STATUS_NOT_STARTED);
	free(problem);
}

/* From OpenPMIx 5 on, a rank cannot ask of a job that its agent does not know.
 */
static void on_child_started(void *arg, const struct envelope *call)
{
	const struct msg_child_started *told = call->message;
	const struct spawner *spawner = arg;
	struct child *child = find_child(spawner, told->ticket);

	if (!child)
		return;
	memcpy(child->nspace, told->job.nspace, sizeof(child->nspace));
	(void) snprintf(child->step, sizeof(child->step), "%u.%u",
			told->job.job_id, told->job.step_id);
	placement_each_avoided(spawner->placement, warn_child, child);
	rpc_tell(spawner->view->rpc, NODE_ALL, CALL_INTRODUCE, &told->job);
	answer(child, STATUS_OK);
}

static void on_news(void *spawner, const struct envelope *call)
{
	const struct msg_child_news *told = call->message;
	struct child *child = find_child(spawner, told->ticket);

	if (child && told->news == CHILD_THINNED) {
		child->thinned = true;
	} else if (child && told->news == CHILD_DISMISSED) {
		child->dismissed = true;
	} else if (child) {
		answer(child, STATUS_NOT_STARTED);
		child_failed(child, told->news, (int) told->exit_code);
	}
}

static void on_parent_failed(void *arg, const struct envelope *call)
{
	verdict_note(((struct spawner *) arg)->verdict, EVENT_PARENT_FAILED);
}

static void on_withdrawal(void *arg, const struct envelope *call)
{
	struct spawner *spawner = arg;
	struct child *child;

	TAILQ_FOREACH (child, &spawner->children, entry)
		if (!memcmp(&child->caller, &call->from, sizeof(call->from)))
			end_child(child);
}

static void tell_parent(const struct view *view, enum child_news news,
			int exit_code)
{
	if (view->plan)
		rpc_call(view->rpc,
			 &(struct rpc_request){
				 view->plan->parent, NODE_HEAD,
				 REQUEST(CALL_CHILD_NEWS,
					 &(struct msg_child_news){
						 view->plan->ticket, news,
						 (uint32_t) exit_code }) });
}

void spawner_step_started(struct spawner *spawner)
{
	const struct view *view = spawner->view;

	if (view->plan)
		rpc_call(view->rpc, &(struct rpc_request){
					    view->plan->parent, NODE_HEAD,
					    REQUEST(CALL_CHILD_STARTED,
						    &(struct msg_child_started){
							    view->plan->ticket,
							    *view->job }) });
}

void spawner_step_dismissed(struct spawner *spawner, bool wholly)
{
	tell_parent(spawner->view, wholly ? CHILD_DISMISSED : CHILD_THINNED, 0);
}

void spawner_step_failed(struct spawner *spawner, enum child_news how,
			 int exit_code)
{
	struct child *child;

	tell_parent(spawner->view, how, exit_code);
	TAILQ_FOREACH (child, &spawner->children, entry)
		end_child(child);
}

struct spawned_job *spawner_list(const struct spawner *spawner, uint32_t *count)
{
	struct spawned_job *list =
		mem_alloc(spawner->child_count, sizeof(*list));
	const struct child *child;

	*count = 0;
	TAILQ_FOREACH (child, &spawner->children, entry)
		list[(*count)++] =
			(struct spawned_job){ child->step, child->program,
					      child->size };
	return list;
}

void spawner_end_daemons(struct spawner *spawner)
{
	struct child *child;

	TAILQ_FOREACH (child, &spawner->children, entry)
		if (child->caller.address.node == NODE_TOOLS)
			end_child(child);
}

bool spawner_has_children(const struct spawner *spawner)
{
	return spawner->child_count;
}

int spawner_exit_code(const struct spawner *spawner)
{
	return spawner->exit_code;
}

struct spawner *spawner_create(struct view *view, struct verdict *verdict,
			       struct session *session,
			       void (*child_ended)(void *arg), void *arg)
{
	struct spawner *spawner = mem_new(struct spawner);

	spawner->view = view;
	spawner->verdict = verdict;
	spawner->session = session;
	spawner->child_ended = child_ended;
	spawner->arg = arg;
	rpc_serve(view->rpc, CALL_SPAWN, on_spawn, spawner);
	rpc_serve(view->rpc, CALL_SPAWN_DAEMONS, on_spawn, spawner);
	rpc_serve(view->rpc, CALL_CHILD_STARTED, on_child_started, spawner);
	rpc_serve(view->rpc, CALL_CHILD_NEWS, on_news, spawner);
	rpc_serve(view->rpc, CALL_HOST_LOST, on_host_lost, spawner);
	rpc_serve(view->rpc, CALL_END, on_parent_failed, spawner);
	rpc_serve(view->rpc, CALL_WITHDRAW, on_withdrawal, spawner);
	TAILQ_INIT(&spawner->children);
	return spawner;
}

void spawner_destroy(struct spawner *spawner)
{
	if (!spawner)
		return;
	while (!TAILQ_EMPTY(&spawner->children))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		child_destroy(TAILQ_FIRST(&spawner->children));
	placement_destroy(spawner->placement);
	free(spawner);
}
