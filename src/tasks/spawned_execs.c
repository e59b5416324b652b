/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tasks/spawned_execs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/hook.h"
#include "util/descriptor.h"
#include "util/watch.h"

#define PROBLEM_BYTES 512

struct exec {
	struct execs *execs;
	/* Its socket, and then the pipe that comes on that. */
	struct event *watch;
	bool has_pipe, has_run;
};

struct execs {
	struct node *node;
	/* By local rank. */
	struct exec *all;
	void (*settled)(void *arg, const char *problem);
	void *arg;
};

struct execs *execs_create(struct node *node,
			   void (*settled)(void *arg, const char *problem),
			   void *arg)
{
	struct execs *execs = mem_new(struct execs);

	*execs = (struct execs){
		node, mem_alloc(node->rank_count, sizeof(*execs->all)), settled,
		arg
	};
	return execs;
}

static struct exec *exec_of(const struct execs *execs, const struct rank *rank)
{
	return &execs->all[rank - execs->node->ranks];
}

static void on_pipe(evutil_socket_t fd, short events, void *arg)
{
	char problem[PROBLEM_BYTES] = "";
	struct exec *exec = arg;
	ssize_t len = read(fd, problem, sizeof(problem) - 1);

	if (len < 0 && errno == EAGAIN)
		return;
	watch_close(&exec->watch);
	exec->has_run = len <= 0;
	exec->execs->settled(exec->execs->arg, exec->has_run ? NULL : problem);
}

static void on_socket(evutil_socket_t fd, short events, void *arg)
{
	struct exec *exec = arg;
	char mark;
	int pipe;

	if (datagram_receive(fd, &mark, sizeof(mark), &pipe, 1) == -EAGAIN)
		return;
	watch_close(&exec->watch);
	if (!(exec->has_pipe = pipe >= 0))
		return;
	evutil_make_socket_nonblocking(pipe);
	exec->watch = watch_open(exec->execs->node->base, pipe, on_pipe, exec);
}

void execs_watch(struct execs *execs, const struct rank *rank, int socket)
{
	struct exec *exec = exec_of(execs, rank);

	exec->execs = execs;
	if (socket >= 0)
		exec->watch =
			watch_open(execs->node->base, socket, on_socket, exec);
}

static bool is_ours(const char *name, const struct writer *variables)
{
	struct reader in = reader_of(variables->data, variables->len);
	size_t len = strlen(name);
	struct hook_variable ours;

	while (in.left && !in.failed) {
		get_record(&in, TYPE_OF(hook_variable), &ours, NO_BOUNDS);
		if (!in.failed && ours.mode != HOOK_SET_IF_UNSET &&
		    !strncmp(ours.text, name, len) &&
		    (ours.text[len] == '=' || !ours.text[len]))
			return true;
	}
	return false;
}

void execs_order(struct execs *execs, const struct rank *rank,
		 const struct writer *variables)
{
	const struct spawn_plan *plan = execs->node->plan;
	const struct spawn_app *app =
		&plan->apps[execs->node->job->rank_app[rank->rank]];
	struct exec_order order = { *app, plan->prefix, plan->prefix_count };
	const struct exec *exec = exec_of(execs, rank);
	struct blob *encoded;

	order.app.env = mem_alloc(app->env_count, sizeof(*app->env));
	order.app.env_count = 0;
	for (uint32_t i = 0; i < app->env_count; i++)
		if (!is_ours(app->env[i].name, variables))
			order.app.env[order.app.env_count++] = app->env[i];
	encoded = blob_from_record(TYPE_OF(exec_order), &order);
	if (exec->watch)
		datagram_send(event_get_fd(exec->watch), encoded->data,
			      encoded->len, NULL, 0, MSG_DONTWAIT);
	blob_unref(encoded);
	free(order.app.env);
}

bool execs_has_started(const struct execs *execs, const struct rank *rank)
{
	return exec_of(execs, rank)->has_run &&
	       (!execs->node->plan->must_initialise ||
		rank->state >= RANK_INITIALIZED);
}

void execs_task_exited(struct execs *execs, const struct rank *rank,
		       struct rank_end end)
{
	struct exec *exec = exec_of(execs, rank);
	int status = end.wait_status;
	char *problem;

	if (exec->watch && !exec->has_pipe)
		on_socket(event_get_fd(exec->watch), 0, exec);
	if (exec->watch && exec->has_pipe)
		on_pipe(event_get_fd(exec->watch), 0, exec);
	watch_close(&exec->watch);
	if (execs_has_started(execs, rank))
		return;
	problem = mem_printf(
		"ended with %s %d before %s: look at its output above",
		WIFSIGNALED(status) ? "signal" : "exit code",
		WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
		exec->has_run ? "it called MPI_Init" :
				"its program could be run");
	execs->settled(execs->arg, problem);
	free(problem);
}
