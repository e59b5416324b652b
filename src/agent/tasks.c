/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A task waits in its hook until its siblings have reported their CPUs, so that
 * each rank knows where the others run.
 */
#include "agent/tasks.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/execs.h"
#include "agent/pmi_front.h"
#include "agent/stepds.h"
#include "host/binding.h"
#include "host/host.h"
#include "host/locality.h"
#include "host/modex.h"
#include "proto/hook.h"
#include "util/descriptor.h"
#include "util/timer.h"

/* After this long without a new report, the others start without a task. */
#define SIBLING_WAIT SECONDS(3)

struct task {
	struct tasks *tasks;
	struct rank *rank;
	/* Until it has had its answer. */
	int stream;
};

struct tasks {
	struct node *node;
	struct pmi_front *pmi;
	struct stepds *stepds;
	struct exits *exits;
	/* NULL unless the step was spawned. */
	struct execs *execs;
	const struct tasks_ops *ops;
	void *arg;
	/* By local rank. */
	struct task *all;

	struct timer *sibling_timer;
	bool placing, placed, start_told;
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

	if (tasks->start_told || (!problem && !tasks->placed))
		return;
	for (uint32_t i = 0; !problem && i < node->rank_count; i++)
		if (tasks->execs ?
			    !execs_has_started(tasks->execs, &node->ranks[i]) :
			    has_yet_to_report(&node->ranks[i]))
			return;
	tasks->start_told = true;
	tasks->ops->started(tasks->arg, problem);
}

static void answer(struct task *task)
{
	struct writer out = { 0 };

	pmi_front_put_environment(task->tasks->pmi, task->rank, &out);
	if (host_put_environment(task->rank, &out)) {
		if (task->tasks->execs)
			execs_order(task->tasks->execs, task->rank, &out);
		hook_send_answer(
			task->stream,
			&(struct hook_answer){ true, "", out.data, out.len });
		fd_close(&task->stream);
	}
	free(out.data);
}

static void on_placed(void *arg)
{
	struct tasks *tasks = arg;

	tasks->placed = true;
	timer_stop(tasks->sibling_timer);
	stepds_tell(tasks->stepds, CONTROL_EXPECT_EXITS);
	node_reach(tasks->node, START_TASKS);
	for (uint32_t i = 0; i < tasks->node->rank_count; i++)
		if (tasks->all[i].stream >= 0)
			answer(&tasks->all[i]);
	tell_start(tasks, NULL);
}

static void place_when_ready(struct tasks *tasks, bool overdue)
{
	if (tasks->placing)
		return;
	for (uint32_t i = 0; !overdue && i < tasks->node->rank_count; i++)
		if (has_yet_to_report(&tasks->node->ranks[i]))
			return;
	tasks->placing = true;
	locality_place_ranks(on_placed, tasks);
}

static void on_siblings_late(void *tasks)
{
	place_when_ready(tasks, true);
}

static void on_gone(void *arg, struct rank *rank)
{
	struct tasks *tasks = arg;
	struct task *task = &tasks->all[rank - tasks->node->ranks];

	fd_close(&task->stream);
	if (tasks->pmi)
		pmi_front_drain(tasks->pmi, rank);
	modex_rank_changed(rank->rank);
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
	place_when_ready(tasks, false);
	tell_start(tasks, NULL);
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

static void take_report(struct task *task, const struct hook_request *request,
			int fds[HOOK_FD_COUNT])
{
	struct tasks *tasks = task->tasks;
	struct rank *rank = task->rank;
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

	task->stream = fds[HOOK_FD_STREAM];
	exits_watch(tasks->exits, rank);
	if (tasks->execs) {
		execs_watch(tasks->execs, rank, fds[HOOK_FD_EXEC]);
		binding_apply(rank);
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
	struct task *task;

	/* The kernel drops descriptors that we have no room for. */
	if (fds[HOOK_FD_STREAM] < 0)
		node->ops->failure(node->arg, FAILURE_NODE, NULL, 0,
				   OUT_OF_FILES_TEXT);
	if (fds[HOOK_FD_STREAM] < 0 || !rank || !has_yet_to_report(rank)) {
		for (size_t i = 0; i < HOOK_FD_COUNT; i++)
			fd_close(&fds[i]);
		return;
	}
	task = &tasks->all[rank - node->ranks];
	take_report(task, request, fds);
	links_give_service(node->links, request->service);
	timer_stop(tasks->sibling_timer);
	if (tasks->placed) {
		answer(task);
		tell_start(tasks, NULL);
	} else {
		timer_start(tasks->sibling_timer, SIBLING_WAIT);
		place_when_ready(tasks, false);
	}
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
		.all = mem_alloc(node->rank_count, sizeof(*tasks->all)),
		.sibling_timer = timer_new(node->base, on_siblings_late, tasks),
		.stderr_fd = -1,
		.stderr_wanted = true,
	};
	if (node->plan)
		tasks->execs = execs_create(node, tell_start, tasks);
	tasks->exits = exits_create(node, tasks->stepds, &exits_ops, tasks);
	for (uint32_t i = 0; i < node->rank_count; i++)
		tasks->all[i] = (struct task){ .tasks = tasks,
					       .rank = &node->ranks[i],
					       .stream = -1 };
	return tasks;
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
