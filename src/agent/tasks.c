/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A task waits in its hook until its siblings have reported their CPUs, so that
 * each rank knows where the others run. A pidfd tells of its exit, but only its
 * parent, slurmstepd, learns how it ended, and must be asked until it knows.
 */
#include "agent/tasks.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/pmi_front.h"
#include "agent/stepds.h"
#include "common/timer.h"
#include "common/watch.h"
#include "host/host.h"

/* After this long without a new report, the others start without a task. */
#define SIBLING_WAIT SECONDS(3)
#define ROLL_CALL_INTERVAL MILLISECONDS(250)
#define ASK_INTERVAL MILLISECONDS(3)
/* A task may outlive its rank, whereas an exit is sure to be heard of. */
#define ASK_TRIES_IF_RUNNING 80
#define ASK_TRIES_IF_EXITED 400
#define EXEC_PROBLEM_BYTES 512

struct task {
	struct tasks *tasks;
	struct rank *rank;
	struct event *exit_watch, *exec_watch;
	/* Until it has had its answer. */
	int stream;
	/* Above 0 while we wait to hear how it ended. */
	unsigned asks_left;
	bool exit_told;
};

struct tasks {
	struct node *node;
	struct pmi_front *pmi;
	struct stepds *stepds;
	const struct tasks_ops *ops;
	void *arg;
	/* By local rank. */
	struct task *all;

	struct timer *roll_call, *asker;
	usec_t last_report;
	bool placing, placed, start_told;
	bool explain_exits, killing;
	int stderr_fd;
	bool stderr_wanted;
};

static void tell_start(struct tasks *tasks, const char *problem)
{
	for (uint32_t i = 0; !problem && i < tasks->node->rank_count; i++) {
		const struct task *task = &tasks->all[i];

		if (task->exec_watch || !tasks->placed ||
		    (!task->rank->exited &&
		     task->rank->state == RANK_NOT_STARTED))
			return;
	}
	if (tasks->start_told)
		return;
	tasks->start_told = true;
	tasks->ops->started(tasks->arg, problem);
}

/* The answer is far smaller than the socket's buffer. */
static void answer(struct task *task)
{
	struct writer body = { 0 }, framed = { 0 };
	struct tasks *tasks = task->tasks;

	put_u8(&body, HOOK_RUN);
	if (host_put_environment(task->rank, &body)) {
		put_bytes(&framed, body.data, body.len);
		datagram_send(task->stream, framed.data, framed.len, NULL, 0,
			      MSG_DONTWAIT);
		if (tasks->pmi)
			pmi_front_attach(tasks->pmi, task->rank, task->stream);
		else
			close(task->stream);
		task->stream = -1;
	}
	free(body.data);
	free(framed.data);
}

static void on_placed(void *arg)
{
	struct tasks *tasks = arg;

	tasks->placed = true;
	for (uint32_t i = 0; i < tasks->node->rank_count; i++)
		if (tasks->all[i].stream >= 0)
			answer(&tasks->all[i]);
	tell_start(tasks, NULL);
}

static bool has_yet_to_report(const struct rank *rank)
{
	return rank->state == RANK_NOT_STARTED && !rank->exited;
}

static void place_when_ready(struct tasks *tasks, bool overdue)
{
	if (tasks->placing)
		return;
	for (uint32_t i = 0; !overdue && i < tasks->node->rank_count; i++)
		if (has_yet_to_report(&tasks->node->ranks[i]))
			return;
	tasks->placing = true;
	host_place_ranks(on_placed, tasks);
}

/* A task can die before its hook, and then only slurmstepd knows. */
static void call_roll(void *arg)
{
	struct tasks *tasks = arg;

	for (uint32_t i = 0; i < tasks->node->rank_count; i++) {
		if (has_yet_to_report(&tasks->node->ranks[i])) {
			stepds_ask_exit(tasks->stepds,
					tasks->node->ranks[i].rank);
			timer_start(tasks->roll_call, ROLL_CALL_INTERVAL);
		}
	}
	place_when_ready(tasks, tasks->last_report &&
					clock_now() - tasks->last_report >
						SIBLING_WAIT);
}

static void conclude(struct task *task, struct rank_end end)
{
	struct tasks *tasks = task->tasks;

	task->asks_left = 0;
	if (task->rank->state == RANK_INITIALIZED)
		tasks->ops->died(tasks->arg, task->rank, end);
	if (!task->rank->exited || task->exit_told)
		return;
	task->exit_told = true;
	place_when_ready(tasks, false);
	tell_start(tasks, NULL);
	tasks->ops->exited(tasks->arg, task->rank, end);
}

static void ask_again(void *arg)
{
	struct tasks *tasks = arg;

	for (uint32_t i = 0; i < tasks->node->rank_count; i++) {
		struct task *task = &tasks->all[i];

		if (task->asks_left == 1) {
			conclude(task, (struct rank_end){ WAIT_STATUS_UNKNOWN,
							  false });
		} else if (task->asks_left) {
			task->asks_left--;
			stepds_ask_exit(tasks->stepds, task->rank->rank);
			timer_start(tasks->asker, ASK_INTERVAL);
		}
	}
}

static void start_asking(struct task *task)
{
	if (task->rank->exited)
		task->asks_left = ASK_TRIES_IF_EXITED;
	else if (!task->asks_left)
		task->asks_left = ASK_TRIES_IF_RUNNING;
	stepds_ask_exit(task->tasks->stepds, task->rank->rank);
	timer_start(task->tasks->asker, ASK_INTERVAL);
}

/* pmix-fab-exec writes why it failed; a successful exec only closes it. */
static void on_exec_report(evutil_socket_t fd, short events, void *arg)
{
	char problem[EXEC_PROBLEM_BYTES] = "";
	ssize_t len = recv(fd, problem, sizeof(problem) - 1, MSG_DONTWAIT);
	struct task *task = arg;

	watch_close(&task->exec_watch);
	tell_start(task->tasks, len > 0 ? problem : NULL);
}

static void note_exit(struct task *task)
{
	watch_close(&task->exit_watch);
	fd_close(&task->stream);
	if (task->exec_watch)
		on_exec_report(event_get_fd(task->exec_watch), 0, task);
	task->rank->exited = true;
	if (task->tasks->pmi)
		pmi_front_detach(task->tasks->pmi, task->rank);
	host_rank_exited();
}

static void on_rank_over(void *arg, struct rank *rank)
{
	struct tasks *tasks = arg;
	struct task *task = &tasks->all[rank - tasks->node->ranks];

	if (rank->exited)
		return;
	note_exit(task);
	if (rank->state == RANK_INITIALIZED || tasks->explain_exits)
		start_asking(task);
	else
		conclude(task, (struct rank_end){ WAIT_STATUS_UNKNOWN, false });
}

static void on_task_exit(evutil_socket_t fd, short events, void *arg)
{
	const struct task *task = arg;

	on_rank_over(task->tasks, task->rank);
}

static void on_exit_told(void *arg, uint32_t number, enum control_type told,
			 int wait_status)
{
	struct tasks *tasks = arg;
	struct rank *rank = node_rank(tasks->node, number);
	bool cancelled = told == CONTROL_CANCELLED;
	struct task *task;

	if (!rank || told == CONTROL_RUNNING)
		return;
	task = &tasks->all[rank - tasks->node->ranks];
	if (has_yet_to_report(rank) && !cancelled)
		on_rank_over(tasks, rank);
	else if (task->asks_left)
		conclude(task,
			 (struct rank_end){ cancelled ? WAIT_STATUS_UNKNOWN :
							wait_status,
					    cancelled });
}

static void take_report(struct task *task, const struct hook_request *request,
			int fds[HOOK_FD_COUNT])
{
	struct tasks *tasks = task->tasks;
	struct rank *rank = task->rank;
	struct ucred peer = { 0 };
	socklen_t len = sizeof(peer);

	/* The kernel gives the pid as it is in our namespace. */
	getsockopt(fds[HOOK_FD_STREAM], SOL_SOCKET, SO_PEERCRED, &peer, &len);
	rank->pid = peer.pid;
	rank->state = RANK_STARTED;
	rank->cpu_words = ARRAY_SIZE(request->cpus);
	while (rank->cpu_words > 1 && !request->cpus[rank->cpu_words - 1])
		rank->cpu_words--;
	rank->cpus =
		mem_copy(request->cpus, rank->cpu_words * sizeof(*rank->cpus));

	task->stream = fds[HOOK_FD_STREAM];
	task->exit_watch = watch_open(tasks->node->base, fds[HOOK_FD_PID],
				      on_task_exit, task);
	if (fds[HOOK_FD_EXEC] >= 0)
		task->exec_watch =
			watch_open(tasks->node->base, fds[HOOK_FD_EXEC],
				   on_exec_report, task);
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
	if (fds[HOOK_FD_PID] < 0)
		node->ops->failure(node->arg, FAILURE_NODE, NULL, 0,
				   OUT_OF_FILES_TEXT);
	if (fds[HOOK_FD_PID] < 0 || !rank || !has_yet_to_report(rank)) {
		for (size_t i = 0; i < HOOK_FD_COUNT; i++)
			fd_close(&fds[i]);
		return;
	}
	task = &tasks->all[rank - node->ranks];
	take_report(task, request, fds);
	tasks->last_report = clock_now();
	if (tasks->killing) {
		tasks_kill(tasks);
	} else if (tasks->placed) {
		answer(task);
		tell_start(tasks, NULL);
	} else {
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
	struct tasks *tasks = mem_new(struct tasks);

	*tasks = (struct tasks){
		.node = node,
		.pmi = pmi,
		.stepds = stepds_create(node, listener, &stepds_ops, tasks),
		.ops = ops,
		.arg = arg,
		.all = mem_alloc(node->rank_count, sizeof(*tasks->all)),
		.roll_call = timer_new(node->base, call_roll, tasks),
		.asker = timer_new(node->base, ask_again, tasks),
		.stderr_fd = -1,
		.stderr_wanted = true,
	};
	for (uint32_t i = 0; i < node->rank_count; i++)
		tasks->all[i] = (struct task){ .tasks = tasks,
					       .rank = &node->ranks[i],
					       .stream = -1 };
	timer_start(tasks->roll_call, ROLL_CALL_INTERVAL);
	return tasks;
}

void tasks_rank_lost(struct tasks *tasks, struct rank *rank)
{
	start_asking(&tasks->all[rank - tasks->node->ranks]);
}

void tasks_explain_exits(struct tasks *tasks)
{
	tasks->explain_exits = true;
}

static void kill_task(const struct task *task)
{
	int pidfd = event_get_fd(task->exit_watch);
	pid_t group = task->rank->pid ? getpgid(task->rank->pid) : -1;

	/*
	 * Slurm puts the tasks, and so their children, in a group of their own.
	 * The pid was still this task's only if the signal finds it.
	 */
	if (!process_signal(pidfd, SIGKILL) && group > 1)
		kill(-group, SIGKILL);
}

void tasks_kill(struct tasks *tasks)
{
	tasks->killing = true;
	for (uint32_t i = 0; i < tasks->node->rank_count; i++)
		if (tasks->all[i].exit_watch)
			kill_task(&tasks->all[i]);
}

void tasks_print(struct tasks *tasks, const char *line)
{
	struct pollfd room = { .fd = tasks->stderr_fd, .events = POLLOUT };

	if (poll(&room, 1, 0) > 0)
		dprintf(tasks->stderr_fd, MESSAGE_PREFIX "%s\n", line);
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
