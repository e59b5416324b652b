/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Only a task's parent, slurmstepd, learns of its exit. It tells us within a
 * moment, and is asked when that is too long. A program under a wrapper has
 * another parent, and then only a recent kernel can say how it ended.
 */
#include "tasks/exits.h"

#include <signal.h>
#include <unistd.h>

#include "node/socket_task.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/process.h"
#include "util/process_state.h"
#include "util/timer.h"
#include "util/watch.h"

/* How long slurmstepd may leave an exit unseen. */
#define UNSEEN_MAX MILLISECONDS(250)
#define ASK_INTERVAL MILLISECONDS(2)
/* A task may outlive its rank, whereas an exit is sure to be heard of. */
#define ASK_TRIES_IF_RUNNING 120
#define ASK_TRIES_IF_EXITED 600

struct process {
	struct exits *exits;
	struct rank *rank;
	/* From its report until its exit. */
	bool running;
	/* From process_status_open(), if the program is not the task; else -1.
	 */
	int program_status;
	/* Above 0 while we wait to hear how either ended. */
	unsigned asks_left;
	int wait_status;
	bool signalled, was_ended, exit_told;
	/* For the moment of its exit, where the kernel tells that; or NULL. */
	struct event *exit_watch;
};

struct exits {
	struct node *node;
	struct stepds *stepds;
	const struct exits_ops *ops;
	void *arg;
	/* By local rank. */
	struct process *all;
	struct timer *asker;
	/* The last that all were sent, or 0. */
	int signal;
	bool terminate_if_spared;
};

static struct process *process_of(const struct exits *exits,
				  const struct rank *rank)
{
	return &exits->all[rank - exits->node->ranks];
}

static bool is_wrapped(const struct process *process)
{
	return process->rank->program != process->rank->pid;
}

static bool has_died(const struct process *process)
{
	const struct rank *rank = process->rank;

	/* One that the task left in the background is still the rank. */
	return rank->state == RANK_INITIALIZED &&
	       (!rank->connection_count ||
		(rank->exited &&
		 !(is_wrapped(process) && process_signal(rank->program, 0))));
}

static bool program_status(const struct process *process, int *wait_status)
{
	return process->program_status >= 0 &&
	       process_status_read(process->program_status, wait_status);
}

static void conclude(struct process *process)
{
	struct exits *exits = process->exits;
	struct rank_end end = { process->wait_status,
				process->signalled ? EXIT_SIGNALLED : 0 };
	struct rank_end death = end;

	process->asks_left = 0;
	if (has_died(process)) {
		/* A wrapper's success says nothing of its child. */
		if (is_wrapped(process) &&
		    !program_status(process, &death.wait_status) &&
		    !death.wait_status)
			death.wait_status = WAIT_STATUS_UNKNOWN;
		death.flags |= is_wrapped(process) ? EXIT_WRAPPED : 0;
		exits->ops->died(exits->arg, process->rank, death);
	}
	if (!process->rank->exited || process->exit_told)
		return;
	process->exit_told = true;
	exits->node->was_signalled |= process->signalled;
	process->rank->has_failed =
		end.wait_status && end.wait_status != WAIT_STATUS_UNKNOWN &&
		!process->signalled && !process->was_ended &&
		!process->rank->dismissed;
	exits->ops->exited(exits->arg, process->rank, end);
}

static void ask(struct process *process)
{
	stepds_ask_exit(process->exits->stepds, process->rank->rank);
	timer_start(process->exits->asker, ASK_INTERVAL);
}

static void find_out(struct process *process)
{
	process->asks_left = process->rank->exited ? ASK_TRIES_IF_EXITED :
						     ASK_TRIES_IF_RUNNING;
	ask(process);
}

static void note_exit_time(struct process *process, usec_t doubt)
{
	watch_close(&process->exit_watch);
	if (process->rank->exited_at)
		return;
	process->rank->exited_at = clock_now();
	process->rank->exit_doubt = doubt;
	process->was_ended = process->exits->signal;
}

static void on_exit_seen(evutil_socket_t fd, short events, void *process)
{
	note_exit_time(process, 0);
}

static void note_exit(struct process *process)
{
	if (process->rank->exited)
		return;
	note_exit_time(process, UNSEEN_MAX);
	process->running = false;
	process->rank->exited = true;
	process->exits->ops->gone(process->exits->arg, process->rank);
}

static void ask_again(void *arg)
{
	struct exits *exits = arg;

	for (uint32_t i = 0; i < exits->node->rank_count; i++) {
		struct process *process = &exits->all[i];

		if (process->asks_left == 1 && process->running &&
		    process_is_zombie(process->rank->pid)) {
			/* slurmstepd is slow to reap it. */
			note_exit(process);
			find_out(process);
		} else if (process->asks_left == 1) {
			conclude(process);
		} else if (process->asks_left) {
			process->asks_left--;
			ask(process);
		}
	}
}

void exits_task_over(struct exits *exits, struct rank *rank)
{
	struct process *process = process_of(exits, rank);

	note_exit(process);
	if (!process->exit_told)
		find_out(process);
}

void exits_take_answer(struct exits *exits, const struct control *answer)
{
	const struct rank *rank = node_rank(exits->node, answer->rank);
	struct process *process;
	int wait_status;

	if (!rank)
		return;
	process = process_of(exits, rank);
	process->signalled = answer->signalled;
	if (answer->type == CONTROL_EXITED) {
		process->wait_status = answer->value;
		note_exit_time(process, answer->unseen);
		note_exit(process);
		conclude(process);
		return;
	}
	if (process->asks_left && !rank->exited &&
	    program_status(process, &wait_status))
		conclude(process);
	if (exits->terminate_if_spared && !answer->signalled)
		exits_signal(exits, SIGTERM);
}

void exits_program_joining(struct exits *exits, struct rank *rank, pid_t pid)
{
	struct process *process = process_of(exits, rank);

	if (process->asks_left && !rank->exited)
		conclude(process);
	fd_close(&process->program_status);
	if (pid && pid != rank->pid)
		process->program_status = process_status_open(pid);
}

void exits_program_lost(struct exits *exits, struct rank *rank)
{
	find_out(process_of(exits, rank));
}

/* Another component's task may be in a PID namespace that we cannot see. */
static void signal_task(const struct process *process, int signal)
{
	if (process->rank->pid)
		process_signal(process->rank->pid, signal);
	else
		stepds_signal(process->exits->stepds, process->rank->rank,
			      signal);
}

/*
 * Slurm puts the tasks, and so their children, in a group of their own. Returns
 * that, so that it gets the signal only once.
 */
static pid_t signal_group(const struct process *process, int signal,
			  pid_t last_group)
{
	pid_t group = process->rank->pid ? getpgid(process->rank->pid) : -1;

	if (group <= 1) {
		signal_task(process, signal);
		return last_group;
	}
	if (group != last_group) {
		kill(-group, signal);
		kill(-group, SIGCONT);
	}
	return group;
}

void exits_signal(struct exits *exits, int signal)
{
	pid_t group = 0;

	exits->signal = signal;
	exits->terminate_if_spared = false;
	for (uint32_t i = 0; i < exits->node->rank_count; i++)
		if (exits->all[i].running)
			group = signal_group(&exits->all[i], signal, group);
}

void exits_terminate_if_spared(struct exits *exits)
{
	exits->terminate_if_spared = true;
	for (uint32_t i = 0; i < exits->node->rank_count; i++)
		if (exits->all[i].running)
			ask(&exits->all[i]);
}

void exits_match_signal(struct exits *exits, int cause)
{
	static const int fatal[] = { SIGKILL, SIGINT, SIGHUP };
	const struct process *first = exits->all;
	pid_t pid = first->rank->pid;

	if (!first->running || !pid || socket_task_has_children(pid) ||
	    !process_dies_of(pid, SIGTERM))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (fatal[i] <= cause && process_dies_of(pid, fatal[i])) {
			process_signal(pid, fatal[i]);
			return;
		}
	}
}

void exits_signal_rank(struct exits *exits, const struct rank *rank, int signal)
{
	const struct process *process = process_of(exits, rank);
	bool has_program = rank->connection_count && is_wrapped(process);

	if (has_program)
		process_signal(rank->program, signal);
	/* A wrapper would go on to its next command. */
	if (process->running && (!has_program || rank->dismissed))
		signal_task(process, signal);
}

void exits_watch(struct exits *exits, struct rank *rank)
{
	struct process *process = process_of(exits, rank);
	int status = exits->node->job->rank_count > 1 && rank->pid ?
			     process_status_open(rank->pid) :
			     -1;

	if (status >= 0)
		process->exit_watch = watch_open(exits->node->base, status,
						 on_exit_seen, process);
	process->running = true;
	/* It has no work to save yet. */
	if (exits->signal || exits->terminate_if_spared)
		signal_task(process, SIGKILL);
}

struct exits *exits_create(struct node *node, struct stepds *stepds,
			   const struct exits_ops *ops, void *arg)
{
	struct exits *exits = mem_new(struct exits);

	*exits = (struct exits){
		.node = node,
		.stepds = stepds,
		.ops = ops,
		.arg = arg,
		.all = mem_alloc(node->rank_count, sizeof(*exits->all)),
		.asker = timer_new(node->base, ask_again, exits),
	};
	for (uint32_t i = 0; i < node->rank_count; i++)
		exits->all[i] = (struct process){
			.exits = exits,
			.rank = &node->ranks[i],
			.program_status = -1,
			.wait_status = WAIT_STATUS_UNKNOWN,
		};
	return exits;
}
