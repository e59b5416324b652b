/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/spawner.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "head/launch.h"
#include "util/process.h"
#include "util/watch.h"

/* srun cancels its step on SIGTERM; after SIGKILL, its helper process does. */
#define TERM_WAIT SECONDS(5)
#define REFUSALS_TOLD_MAX 3

struct child {
	TAILQ_ENTRY(child) entry;
	struct spawner *spawner;
	uint32_t ticket, size, *nodes;
	pid_t pid;
	struct event *exit_watch;
	struct timer *killer;
	/* Its number is 0 once it has had its answer. */
	struct caller caller;
	/* Empty until its tasks run. */
	char nspace[NSPACE_BYTES];
	/* We have asked for its end; and we have signalled its srun. */
	bool killed, terminated;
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

	if (*child->nspace && !child->killed)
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
	watch_close(&child->exit_watch);
	timer_free(child->killer);
	free(child->nodes);
	free(child);
}

static void on_child_exit(evutil_socket_t fd, short events, void *arg)
{
	struct child *child = arg;
	struct spawner *spawner = child->spawner;
	int status = WAIT_STATUS_UNKNOWN;

	waitpid(child->pid, &status, WNOHANG);
	if (*child->nspace && !child->killed && status)
		spawner->exit_code =
			MAX(spawner->exit_code, exit_code_for(status));
	if (!WIFEXITED(status))
		child_failed(child, CHILD_FAILED, exit_code_for(status));
	answer(child, STATUS_NOT_STARTED);

	placement_give_back(spawner->placement, child->nodes, child->size);
	child_destroy(child);
	spawner->child_ended(spawner->arg);
}

/* Takes over `nodes` on success; else sets errno. */
static bool start_child(struct spawner *spawner, const struct caller *caller,
			const struct launch *launch, uint32_t *nodes)
{
	pid_t pid = launch->invitation ? launch_srun(launch) : -1;
	int pidfd = pid > 0 ? process_open(pid) : -1, error = errno;
	struct child *child;

	if (pidfd < 0) {
		if (pid > 0 && !kill(pid, SIGKILL))
			waitpid(pid, NULL, 0);
		errno = error;
		return false;
	}
	child = mem_new(struct child);
	*child = (struct child){
		.spawner = spawner,
		.ticket = launch->plan->ticket,
		.size = spawn_plan_size(launch->plan),
		.nodes = nodes,
		.pid = pid,
		.exit_watch = watch_open(spawner->view->base, pidfd,
					 on_child_exit, child),
		.killer = timer_new(spawner->view->base, signal_child, child),
		.caller = *caller,
	};
	TAILQ_INSERT_TAIL(&spawner->children, child, entry);
	spawner->child_count++;
	return true;
}

/* The child's srun passes on its own environment anyway. */
static void drop_inherited_variables(struct spawn_app *app)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < app->env_count; i++) {
		char *name = mem_strdup(app->env[i]), *value = name;
		const char *ours = getenv(strsep(&value, "="));

		if (value && (!ours || strcmp(ours, value) != 0))
			app->env[kept++] = app->env[i];
		free(name);
	}
	app->env_count = kept;
}

/* Returns NULL, or why not, for the caller to free. */
static char *spawn(struct spawner *spawner, const struct caller *caller,
		   struct spawn_plan *plan)
{
	struct view *view = spawner->view;
	struct launch launch = { .step = view->step, .plan = plan };
	char *text, *problem = NULL;
	uint32_t *nodes;

	if (view->step->detached)
		return mem_strdup(
			"a step of `srun --async` has no srun to start another");
	if (spawner->child_count == CHILDREN_MAX)
		return mem_printf("%d spawned steps are running already",
				  CHILDREN_MAX);
	plan->ticket = ++spawner->last_ticket;
	plan->universe_size = view->job->universe_size;
	for (uint32_t i = 0; i < plan->app_count; i++)
		drop_inherited_variables(&plan->apps[i]);
	if (!spawner->placement)
		spawner->placement =
			placement_create(view->step, view->job, view->plan);
	launch.placement = spawner->placement;
	launch.nodes = nodes = placement_take(
		spawner->placement, plan,
		view_node_name(view, caller->address.node), &problem);
	if (!nodes)
		return problem;

	launch.invitation = session_invitation(spawner->session);
	if (!(launch.plan_text = text = spawn_plan_to_text(plan)))
		problem = mem_printf(
			"its arguments and added variables pass %u KiB",
			SPAWN_PLAN_MAX >> 10);
	else if (!start_child(spawner, caller, &launch, nodes))
		problem = mem_printf("srun cannot be started: %s",
				     strerror(errno));
	if (problem) {
		placement_give_back(spawner->placement, nodes,
				    spawn_plan_size(plan));
		free(nodes);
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

	if (!spawn_plan_is_sound(plan) || verdict_is_near(spawner->verdict)) {
		rpc_refuse(view->rpc, &call->from, STATUS_BAD_REQUEST);
	} else if ((problem = spawn(spawner, &call->from, plan))) {
		if (spawner->refusals++ < REFUSALS_TOLD_MAX)
			srun_say(view->srun,
				 "rank %u on %s cannot spawn %s: %s",
				 plan->parent_rank,
				 view_node_name(view, call->from.address.node),
				 plan->apps[0].program, problem);
		rpc_refuse(view->rpc, &call->from, STATUS_NOT_STARTED);
		free(problem);
	}
}

static void on_news(void *arg, const struct envelope *call)
{
	const struct msg_child_news *told = call->message;
	struct spawner *spawner = arg;
	struct child *child;

	TAILQ_FOREACH (child, &spawner->children, entry)
		if (child->ticket == told->ticket)
			break;
	if (!child)
		return;
	if (told->news == CHILD_STARTED) {
		memcpy(child->nspace, call->from.address.nspace,
		       sizeof(child->nspace));
		answer(child, STATUS_OK);
	} else {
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
	tell_parent(spawner->view, CHILD_STARTED, 0);
}

void spawner_step_failed(struct spawner *spawner, enum child_news how,
			 int exit_code)
{
	struct child *child;

	tell_parent(spawner->view, how, exit_code);
	TAILQ_FOREACH (child, &spawner->children, entry)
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
	rpc_serve(view->rpc, CALL_CHILD_NEWS, on_news, spawner);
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
