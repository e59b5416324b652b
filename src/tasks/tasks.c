/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tasks/tasks.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/binding.h"
#include "host/host.h"
#include "host/locality.h"
#include "host/modex.h"
#include "pmi/front_end.h"
#include "proto/hook.h"
#include "tasks/spawned_execs.h"
#include "tasks/stepds.h"
#include "tasks/torch.h"
#include "util/descriptor.h"

struct tasks {
	struct node *node;
	struct pmi_front *pmi;
	struct stepds *stepds;
	struct exits *exits;
	/* NULL unless the step was spawned. */
	struct execs *execs;
	struct torch *torch;
	/* By local rank: where its answer is to go once torch is ready, or -1.
	 */
	int *streams;
	const struct tasks_ops *ops;
	void *arg;

	bool all_reported, start_told;
	int stderr_fd;
	bool stderr_wanted;
};

static bool has_yet_to_report(const struct rank *rank)
{
	return rank->state == RANK_NOT_STARTED && !rank->exited;
}

static void tell_start(void *arg, const char *problem)
{
	struct tasks *tasks = arg;
	const struct node *node = tasks->node;

	if (tasks->start_told || (!problem && !tasks->all_reported))
		return;
	for (uint32_t i = 0; !problem && i < node->rank_count; i++)
		if (tasks->execs ?
			    !execs_has_started(tasks->execs, &node->ranks[i]) :
			    has_yet_to_report(&node->ranks[i]))
			return;
	tasks->start_told = true;
	tasks->ops->started(tasks->arg, problem);
}

static void answer(const struct tasks *tasks, struct rank *rank, int stream)
{
	struct writer out = { 0 };

	pmi_front_put_environment(tasks->pmi, rank, &out);
	host_put_environment(tasks->node->server, rank, &out);
	torch_put_environment(tasks->torch, rank, &out);
	if (tasks->execs)
		execs_order(tasks->execs, rank, &out);
	hook_send_answer(stream,
			 &(struct hook_answer){ true, "", out.data, out.len });
	free(out.data);
	close(stream);
}

static void on_torch_ready(void *arg)
{
	struct tasks *tasks = arg;

	for (uint32_t i = 0; i < tasks->node->rank_count; i++)
		if (tasks->streams[i] >= 0)
			answer(tasks, &tasks->node->ranks[i],
			       tasks->streams[i]);
}

static void count_reports(struct tasks *tasks)
{
	for (uint32_t i = tasks->node->rank_count; i; i--)
		if (has_yet_to_report(&tasks->node->ranks[i - 1]))
			return;
	if (!tasks->all_reported) {
		tasks->all_reported = true;
		stepds_tell(tasks->stepds, CONTROL_EXPECT_EXITS);
		node_reach(tasks->node, START_TASKS);
		locality_all_reported(tasks->node->server->locality);
	}
	tell_start(tasks, NULL);
}

static void on_gone(void *arg, struct rank *rank)
{
	struct tasks *tasks = arg;

	if (tasks->pmi)
		pmi_front_drain(tasks->pmi, rank);
	modex_rank_changed(tasks->node->server->modex, rank->rank);
}

static void on_died(void *arg, struct rank *rank, struct rank_end end)
{
	const struct tasks *tasks = arg;

	tasks->ops->died(tasks->arg, rank, end);
}

static void on_exited(void *arg, struct rank *rank, struct rank_end end)
{
	struct tasks *tasks = arg;

	if (tasks->execs)
		execs_task_exited(tasks->execs, rank, end);
	count_reports(tasks);
	tasks->ops->exited(tasks->arg, rank, end);
}

static void on_rank_over(void *arg, struct rank *rank)
{
	const struct tasks *tasks = arg;

	exits_task_over(tasks->exits, rank);
}

static void on_exit_told(void *arg, const struct control *answer)
{
	const struct tasks *tasks = arg;

	exits_take_answer(tasks->exits, answer);
}

static void take_report(struct tasks *tasks, struct rank *rank,
			const struct hook_request *request,
			int fds[HOOK_FD_COUNT])
{
	struct ucred peer = { 0 };
	socklen_t len = sizeof(peer);

	/* The kernel gives the pid as it is in our namespace, or else 0. */
	getsockopt(fds[HOOK_FD_STREAM], SOL_SOCKET, SO_PEERCRED, &peer, &len);
	rank->pid = peer.pid;
	rank->state = RANK_STARTED;
	rank->cpu_words = ARRAY_SIZE(request->cpus);
	while (rank->cpu_words > 1 && !request->cpus[rank->cpu_words - 1])
		rank->cpu_words--;
	rank->cpus =
		mem_copy(request->cpus, rank->cpu_words * sizeof(*rank->cpus));

	exits_watch(tasks->exits, rank);
	if (tasks->execs) {
		execs_watch(tasks->execs, rank, fds[HOOK_FD_EXEC]);
		binding_apply(tasks->node->server, rank);
	}
	if (tasks->stderr_wanted && tasks->stderr_fd < 0)
		tasks->stderr_fd = fds[HOOK_FD_STDERR];
	else
		fd_close(&fds[HOOK_FD_STDERR]);
}

static void on_hook(void *arg, const struct hook_request *request,
		    int fds[HOOK_FD_COUNT])
{
	struct tasks *tasks = arg;
	struct node *node = tasks->node;
	struct rank *rank = node_rank(node, request->rank);
	char *why;

	/* The kernel drops descriptors that we have no room for. */
	if (fds[HOOK_FD_STREAM] < 0) {
		why = request->error ?
			      mem_printf(
				      "a task cannot open a socket: %s; raise `ulimit -n`",
				      strerror(request->error)) :
			      mem_strdup(OUT_OF_FILES_TEXT);
		node->ops->failure(node->arg, FAILURE_NODE, NULL, 0, why);
		free(why);
	}
	if (fds[HOOK_FD_STREAM] < 0 || !rank || !has_yet_to_report(rank)) {
		for (size_t i = 0; i < HOOK_FD_COUNT; i++)
			fd_close(&fds[i]);
		return;
	}
	take_report(tasks, rank, request, fds);
	if (torch_is_ready(tasks->torch))
		answer(tasks, rank, fds[HOOK_FD_STREAM]);
	else
		tasks->streams[rank - node->ranks] = fds[HOOK_FD_STREAM];
	links_give_service(node->links, request->service);
	count_reports(tasks);
}

static void on_stepd_died(void *arg)
{
	const struct tasks *tasks = arg;

	tasks->ops->stepd_died(tasks->arg);
}

struct tasks *tasks_create(struct node *node, struct pmi_front *pmi,
			   int listener, const struct tasks_ops *ops, void *arg)
{
	static const struct stepds_ops stepds_ops = {
		.hook = on_hook,
		.exit_told = on_exit_told,
		.rank_over = on_rank_over,
		.died = on_stepd_died,
	};
	static const struct exits_ops exits_ops = { on_gone, on_died,
						    on_exited };
	struct tasks *tasks = mem_new(struct tasks);

	*tasks = (struct tasks){
		.node = node,
		.pmi = pmi,
		.stepds = stepds_create(node, listener, &stepds_ops, tasks),
		.ops = ops,
		.arg = arg,
		.stderr_fd = -1,
		.stderr_wanted = true,
	};
	tasks->streams = mem_alloc(node->rank_count, sizeof(int));
	memset(tasks->streams, -1, node->rank_count * sizeof(int));
	tasks->torch = torch_create(node, on_torch_ready, tasks);
	if (node->plan)
		tasks->execs = execs_create(node, tell_start, tasks);
	tasks->exits = exits_create(node, tasks->stepds, &exits_ops, tasks);
	return tasks;
}

void tasks_serve(struct tasks *tasks, const int listeners[AGENT_LISTENERS_MAX])
{
	stepds_serve(tasks->stepds, listeners);
}

static bool all_have_finalised(const struct node *node)
{
	for (uint32_t i = node->rank_count; i; i--)
		if (node->ranks[i - 1].state == RANK_INITIALIZED)
			return false;
	return true;
}

void tasks_rank_changed(struct tasks *tasks)
{
	if (all_have_finalised(tasks->node))
		stepds_tell(tasks->stepds, CONTROL_EXPECT_EXITS);
	tell_start(tasks, NULL);
}

struct exits *tasks_exits(const struct tasks *tasks)
{
	return tasks->exits;
}

struct stepds *tasks_stepds(const struct tasks *tasks)
{
	return tasks->stepds;
}

void tasks_print(struct tasks *tasks, const char *text)
{
	struct pollfd room = { .fd = tasks->stderr_fd, .events = POLLOUT };

	if (poll(&room, 1, 0) > 0)
		dprintf(tasks->stderr_fd, "%.*s", PIPE_BUF, text);
}

void tasks_forget_stderr(struct tasks *tasks)
{
	tasks->stderr_wanted = false;
	fd_close(&tasks->stderr_fd);
}

void tasks_tell_stepds(struct tasks *tasks, enum control_type news)
{
	stepds_tell(tasks->stepds, news);
}
