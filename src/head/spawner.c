/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/spawner.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/timer.h"
#include "common/watch.h"
#include "head/launch.h"
#include "head/router.h"
#include "head/session.h"
#include "head/srun.h"
#include "head/verdict.h"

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
	struct head *head;
	/* NULL until the first spawn. */
	struct placement *placement;
	TAILQ_HEAD(, child) children;
	uint32_t child_count, last_ticket, refusals;
	int exit_code;
};

struct spawner *spawner_create(struct head *head)
{
	struct spawner *spawner = mem_new(struct spawner);

	spawner->head = head;
	TAILQ_INIT(&spawner->children);
	return spawner;
}

static void answer(struct child *child, enum status status)
{
	struct writer out = { 0 };

	put_text(&out, child->nspace);
	router_reply(child->spawner->head->router, &child->caller, status,
		     blob_from_writer(&out));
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
	const struct head *head = child->spawner->head;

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
	router_tell(head->router, address_of(child->nspace, NODE_HEAD),
		    CALL_END, NULL);
	timer_start(child->killer, SECONDS(head->step->kill_wait) + TERM_WAIT);
}

static void child_failed(const struct child *child, enum child_news news,
			 int exit_code)
{
	bool cancelled = news == CHILD_CANCELLED;

	if (*child->nspace && !child->killed)
		verdict_report(
			child->spawner->head->verdict,
			(struct charge){
				.incident = { EVENT_CHILD_FAILED, 0,
					      cancelled ? EXIT_SIGNALLED : 0 },
				.node = child->caller.address.node,
				.exit_code = exit_code,
			},
			"%s, which this step spawned, %s", child->nspace,
			cancelled ? "was cancelled" : "has failed");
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
	TAILQ_REMOVE(&spawner->children, child, entry);
	spawner->child_count--;
	watch_close(&child->exit_watch);
	timer_free(child->killer);
	free(child->nodes);
	free(child);
	head_check_end(spawner->head);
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
		.exit_watch = watch_open(spawner->head->base, pidfd,
					 on_child_exit, child),
		.killer = timer_new(spawner->head->base, signal_child, child),
		.caller = *caller,
	};
	TAILQ_INSERT_TAIL(&spawner->children, child, entry);
	spawner->child_count++;
	return true;
}

/* The child's srun passes on its own environment anyway. */
static void drop_inherited_variables(struct spawn_app *app)
{
	const char **kept = app->env;

	for (const char **variable = app->env; *variable; variable++) {
		char *name = mem_strdup(*variable), *value = name;
		const char *ours = getenv(strsep(&value, "="));

		if (value && (!ours || strcmp(ours, value) != 0))
			*kept++ = *variable;
		free(name);
	}
	*kept = NULL;
}

/* Returns NULL, or why not, for the caller to free. */
static char *spawn(struct spawner *spawner, const struct caller *caller,
		   struct spawn_plan *plan)
{
	struct head *head = spawner->head;
	struct launch launch = { .step = head->step, .plan = plan };
	char *text, *problem = NULL;
	uint32_t *nodes;

	if (head->step->detached)
		return mem_strdup(
			"a step of `srun --async` has no srun to start another");
	if (spawner->child_count == CHILDREN_MAX)
		return mem_printf("%d spawned steps are running already",
				  CHILDREN_MAX);
	plan->ticket = ++spawner->last_ticket;
	plan->universe_size = head->job->universe_size;
	for (uint32_t i = 0; i < plan->app_count; i++)
		drop_inherited_variables(&plan->apps[i]);
	if (!spawner->placement)
		spawner->placement =
			placement_create(head->step, head->job, head->plan);
	launch.placement = spawner->placement;
	launch.nodes = nodes = placement_take(
		spawner->placement, plan,
		head_node_name(head, caller->address.node), &problem);
	if (!nodes)
		return problem;

	launch.invitation = session_invitation(head->session);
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

static void serve_spawn(struct spawner *spawner, const struct envelope *call)
{
	struct head *head = spawner->head;
	struct spawn_plan *plan = spawn_plan_decode(call->body);
	char *problem;

	if (!plan || verdict_is_near(head->verdict) ||
	    call->from.address.node >= head->job->node_count) {
		router_reply(head->router, &call->from, STATUS_BAD_REQUEST,
			     NULL);
	} else if ((problem = spawn(spawner, &call->from, plan))) {
		if (spawner->refusals++ < REFUSALS_TOLD_MAX)
			srun_say(head->srun,
				 "rank %u on %s cannot spawn %s: %s",
				 plan->parent_rank,
				 head_node_name(head, call->from.address.node),
				 plan->apps[0].program, problem);
		router_reply(head->router, &call->from, STATUS_NOT_STARTED,
			     NULL);
		free(problem);
	}
	spawn_plan_destroy(plan);
}

static void take_news(struct spawner *spawner, const struct envelope *call)
{
	struct reader in = blob_reader(call->body);
	uint32_t ticket = get_u32(&in);
	enum child_news news = get_below(&in, CHILD_NEWS_COUNT);
	int exit_code = (int) get_below(&in, 256);
	struct child *child;

	TAILQ_FOREACH (child, &spawner->children, entry)
		if (child->ticket == ticket)
			break;
	if (!child || !reader_done(&in))
		return;
	if (news == CHILD_STARTED) {
		memcpy(child->nspace, call->from.address.nspace,
		       sizeof(child->nspace));
		answer(child, STATUS_OK);
	} else {
		answer(child, STATUS_NOT_STARTED);
		child_failed(child, news, exit_code);
	}
}

void spawner_serve(struct spawner *spawner, const struct envelope *call)
{
	struct child *child;

	if (call->call == CALL_SPAWN)
		serve_spawn(spawner, call);
	else if (call->call == CALL_CHILD_NEWS)
		take_news(spawner, call);
	else if (call->call == CALL_END)
		verdict_note(spawner->head->verdict, EVENT_PARENT_FAILED);
	else
		TAILQ_FOREACH (child, &spawner->children, entry)
			if (!memcmp(&child->caller, &call->from,
				    sizeof(call->from)))
				end_child(child);
}

static void tell_parent(const struct head *head, enum child_news news,
			int exit_code)
{
	struct writer out = { 0 };

	if (!head->plan)
		return;
	put_u32(&out, head->plan->ticket);
	put_u32(&out, news);
	put_u32(&out, (uint32_t) exit_code);
	router_tell(head->router, address_of(head->plan->parent, NODE_HEAD),
		    CALL_CHILD_NEWS, blob_from_writer(&out));
}

void spawner_step_started(struct spawner *spawner)
{
	tell_parent(spawner->head, CHILD_STARTED, 0);
}

void spawner_step_failed(struct spawner *spawner, enum child_news how,
			 int exit_code)
{
	struct child *child;

	tell_parent(spawner->head, how, exit_code);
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
