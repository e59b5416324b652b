/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "spawn/spawner.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "spawn/allocation.h"
#include "spawn/inheritance.h"
#include "spawn/launch.h"
#include "spawn/launch_errors.h"
#include "util/child.h"
#include "util/descriptor.h"
#include "util/text.h"

/* srun cancels its step on SIGTERM; after SIGKILL, its helper process does. */
#define TERM_WAIT SECONDS(5)
#define REFUSALS_TOLD_MAX 3
#define MAP_LINES_MAX 256
#define FIRST_PAUSE MILLISECONDS(500)
#define PAUSE_MAX SECONDS(4)

struct child {
	TAILQ_ENTRY(child) entry;
	struct spawner *spawner;
	uint32_t ticket, size;
	/* The spawn_plan as it was asked for, for each try. */
	struct blob *request;
	uint32_t parent_rank;
	/* Of the try that runs, or that has failed last. */
	struct rank_slot *rank_slots;
	/* 0 between tries. */
	pid_t pid;
	struct child_watch *exit_watch;
	int errors_fd;
	/* What the last srun printed before it launched. */
	char *errors;
	struct timer *retry;
	usec_t pause, give_up_at;
	/* srun is asked whether the job still has its nodes. */
	bool awaits_allocation;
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
	struct step_end *step_end;
	struct session *session;
	struct allocation *allocation;
	TAILQ_HEAD(, child) children;
	uint32_t child_count, last_ticket, refusals;
	bool asks_allocation;
	int exit_code;
	void (*child_ended)(void *arg);
	void *arg;
};

static struct placement *placement_of(const struct spawner *spawner)
{
	return allocation_placement(spawner->allocation);
}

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
	if (!child->pid) {
		timer_stop(child->retry);
		timer_start(child->retry, 0);
		return;
	}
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
		step_end_report(
			child->spawner->step_end,
			(struct fault){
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
	timer_free(child->retry);
	fd_close(&child->errors_fd);
	blob_unref(child->request);
	free(child->errors);
	free(child->rank_slots);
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

static uint32_t home_of(const struct caller *caller)
{
	return caller->address.node == NODE_TOOLS ? 0 : caller->address.node;
}

static void tell_refusal(const struct child *child, const char *problem)
{
	const struct view *view = child->spawner->view;

	if (child->spawner->refusals++ < REFUSALS_TOLD_MAX)
		srun_say(view->srun, "rank %u on %s cannot spawn %s: %s",
			 child->parent_rank,
			 view_node_name(view, home_of(&child->caller)),
			 child->program, problem);
}

static void finish(struct child *child)
{
	struct spawner *spawner = child->spawner;

	answer(child, STATUS_NOT_STARTED);
	child_destroy(child);
	srun_note_children(spawner->view->srun, spawner->child_count);
	spawner->child_ended(spawner->arg);
}

static void give_up(struct child *child)
{
	char *lines = mem_strdup(child->errors ? text_trim(child->errors) : "");

	for (char *newline = lines; (newline = strchr(newline, '\n'));)
		*newline = ' ';
	if (*lines)
		tell_refusal(child, lines);
	free(lines);
	finish(child);
}

static void retry_later(struct child *child)
{
	timer_start(child->retry, child->pause);
	child->pause = MIN(2 * child->pause, PAUSE_MAX);
}

/* A lasting error may be about a node that the job has lost meanwhile. */
static void take_failed_try(struct child *child, enum launch_outcome outcome)
{
	struct spawner *spawner = child->spawner;

	if (child->killed || clock_now() >= child->give_up_at) {
		give_up(child);
	} else if (outcome == LAUNCH_PASSING_ERROR) {
		retry_later(child);
	} else {
		child->awaits_allocation = true;
		if (!spawner->asks_allocation)
			srun_ask_allocation(spawner->view->srun);
		spawner->asks_allocation = true;
	}
}

static void on_child_exit(void *arg, int status)
{
	struct child *child = arg;
	struct spawner *spawner = child->spawner;
	char *errors;
	enum launch_outcome outcome =
		launch_errors_take(child->errors_fd, &errors);

	child->errors_fd = -1;
	child->pid = 0;
	placement_give_back(placement_of(spawner), child->rank_slots,
			    child->size);
	/* One that we have ended has had no time to say why it waited. */
	if (*errors || !child->killed || outcome == LAUNCH_REACHED) {
		free(child->errors);
		child->errors = errors;
	} else {
		free(errors);
	}
	if (outcome != LAUNCH_REACHED) {
		take_failed_try(child, outcome);
		return;
	}

	srun_print(spawner->view->srun, false, child->errors);
	if (*child->nspace && !child->killed && !child->dismissed && status &&
	    !(child->thinned && exit_code_for(status) > 128))
		spawner->exit_code =
			MAX(spawner->exit_code, exit_code_for(status));
	if (!WIFEXITED(status))
		child_failed(child, CHILD_FAILED, exit_code_for(status));
	if (*child->nspace)
		tell_of_end(child, status ? exit_code_for(status) : 0);
	finish(child);
}

/* Sets errno on failure. */
static bool start_srun(struct child *child, struct launch *launch)
{
	pid_t pid;

	if (!launch->hub_address ||
	    (launch->errors_fd = child->errors_fd = launch_errors_open()) < 0 ||
	    (pid = launch_srun(launch)) < 0)
		return false;
	child->pid = pid;
	child_watch_free(child->exit_watch);
	child->exit_watch = child_watch_new(child->spawner->view->base, pid,
					    on_child_exit, child);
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
					     launch->rank_slots[rank].node),
			 launch->rank_slots[rank].slot);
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

/* Returns NULL, or why not, for the caller to free. */
static char *launch_plan(struct child *child, struct spawn_plan *plan)
{
	struct spawner *spawner = child->spawner;
	struct view *view = spawner->view;
	const struct job *job = view->job;
	struct launch launch = { .step = view->step, .plan = plan };
	char *text, *problem = NULL;

	if (view->step->has_components && plan->parent_rank < job->rank_count)
		launch.component = job->rank_app[plan->parent_rank];
	if (launch_option(&launch, "container"))
		return mem_strdup(
			"a step of `srun --container` cannot pass its container on: use pyxis or Apptainer");
	if (spawner->child_count > CHILDREN_MAX)
		return mem_printf("%d spawned steps are running already",
				  CHILDREN_MAX);
	plan->ticket = child->ticket;
	launch.placement = placement_of(spawner);
	free(child->rank_slots);
	launch.rank_slots = child->rank_slots = placement_take(
		placement_of(spawner), plan,
		view_node_name(view, home_of(&child->caller)), &problem);
	if (!child->rank_slots)
		return problem;

	launch.hub_address = session_hub_address(spawner->session);
	if (!(launch.plan_text = text = inheritance_add(plan, view, &launch)))
		problem = mem_printf(
			"its arguments and added variables pass %u KiB",
			SPAWN_PLAN_MAX >> 10);
	else if (!start_srun(child, &launch))
		problem = mem_printf("srun cannot be started: %s",
				     strerror(errno));
	else if (plan->shows_map)
		show_map(view, &launch);
	if (problem)
		placement_give_back(placement_of(spawner), child->rank_slots,
				    child->size);
	free(text);
	return problem;
}

static void try_launch(void *arg)
{
	struct child *child = arg;
	struct spawn_plan plan;
	char *problem;

	if (child->killed) {
		give_up(child);
		return;
	}
	record_decode(blob_reader(child->request), TYPE_OF(spawn_plan), &plan,
		      NO_BOUNDS);
	if (plan.refusal)
		answer(child, STATUS_NOT_SUPPORTED);
	problem = plan.refusal ? mem_strdup(plan.refusal) :
				 launch_plan(child, &plan);
	record_free(TYPE_OF(spawn_plan), &plan);
	if (!problem)
		return;
	tell_refusal(child, problem);
	free(problem);
	finish(child);
}

static void on_spawn(void *arg, const struct envelope *call)
{
	struct spawner *spawner = arg;
	struct view *view = spawner->view;
	const struct spawn_plan *plan = call->message;
	struct child *child;

	if (!spawn_plan_is_sound(plan) ||
	    (call->call == CALL_SPAWN_DAEMONS &&
	     call->from.address.node != NODE_TOOLS) ||
	    step_end_is_near(spawner->step_end)) {
		rpc_refuse(view->rpc, &call->from, STATUS_BAD_REQUEST);
		return;
	}
	child = mem_new(struct child);
	*child = (struct child){
		.spawner = spawner,
		.ticket = ++spawner->last_ticket,
		.size = spawn_plan_size(plan),
		.request = blob_from_record(TYPE_OF(spawn_plan), plan),
		.parent_rank = plan->parent_rank,
		.errors_fd = -1,
		.retry = timer_new(view->base, try_launch, child),
		.pause = FIRST_PAUSE,
		.give_up_at =
			clock_now() +
			SECONDS(view->step->settings.number[SETTING_TIMEOUT]),
		.killer = timer_new(view->base, signal_child, child),
		.caller = call->from,
		.program = mem_strdup(plan->apps[0].program),
		.dismissed = call->from.address.node == NODE_TOOLS,
		.notifies = plan->notifies,
	};
	TAILQ_INSERT_TAIL(&spawner->children, child, entry);
	srun_note_children(view->srun, ++spawner->child_count);
	try_launch(child);
}

void spawner_take_allocated(struct spawner *spawner, const char *host)
{
	placement_confirm(placement_of(spawner), host);
}

static void avoid_host(void *spawner, const char *host)
{
	spawner_avoid(spawner, host);
}

static bool was_placed_on_lost_node(const struct child *child)
{
	for (uint32_t rank = 0; rank < child->size; rank++)
		if (placement_is_avoided(placement_of(child->spawner),
					 child->rank_slots[rank].node))
			return true;
	return false;
}

void spawner_allocation_told(struct spawner *spawner, bool is_whole)
{
	struct child *child, *next;

	spawner->asks_allocation = false;
	placement_each_unconfirmed(placement_of(spawner),
				   is_whole ? avoid_host : NULL, spawner);
	TAILQ_FOREACH_SAFE (child, &spawner->children, entry, next) {
		if (!child->awaits_allocation || child->killed)
			continue;
		child->awaits_allocation = false;
		if (!is_whole || was_placed_on_lost_node(child))
			retry_later(child);
		else
			give_up(child);
	}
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
	placement_each_avoided(placement_of(spawner), warn_child, child);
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
	step_end_note(((struct spawner *) arg)->step_end, EVENT_PARENT_FAILED);
}

static void on_withdrawal(void *arg, const struct envelope *call)
{
	struct spawner *spawner = arg;
	struct child *child;

	TAILQ_FOREACH (child, &spawner->children, entry)
		if (!memcmp(&child->caller, &call->from, sizeof(call->from)))
			end_child(child);
}

void spawner_end_children(struct spawner *spawner)
{
	struct child *child;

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

struct spawner *spawner_create(struct view *view, struct step_end *step_end,
			       struct session *session,
			       void (*child_ended)(void *arg), void *arg)
{
	struct spawner *spawner = mem_new(struct spawner);

	spawner->view = view;
	spawner->step_end = step_end;
	spawner->session = session;
	spawner->allocation = allocation_create(view);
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
	allocation_destroy(spawner->allocation);
	free(spawner);
}
