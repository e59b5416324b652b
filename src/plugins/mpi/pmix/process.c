/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/control.h"
#include "util/descriptor.h"
#include "util/macros.h"

#define STEP_WAIT SECONDS(10)

/* Over a socket, since `ulimit -f` holds even for a file in memory. */
static void send_step(int fd, const struct step *step)
{
	usec_t deadline = clock_now() + STEP_WAIT;
	struct writer out = { 0 };
	size_t done = 0;

	step_encode(step, &out);
	while (!out.failed && done < out.len &&
	       wait_for_fd(fd, POLLOUT, deadline)) {
		ssize_t len = send(fd, out.data + done, out.len - done,
				   MSG_DONTWAIT | MSG_NOSIGNAL);

		if (len < 0 && errno != EAGAIN)
			break;
		done += (size_t) MAX(len, 0);
	}
	free(out.data);
}

/*
 * The child's descriptor i is to be fds[i], or /dev/null for -1. Copies above
 * those numbers keep one assignment from overwriting the source of the next.
 */
static int assign_fds(posix_spawn_file_actions_t *actions,
		      const int fds[FIRST_FREE_FD], int copies[FIRST_FREE_FD])
{
	int error = 0;

	for (int i = 0; !error && i < FIRST_FREE_FD; i++) {
		if (fds[i] < 0)
			error = posix_spawn_file_actions_addopen(
				actions, i, "/dev/null", O_RDWR, 0);
		else if ((copies[i] = fcntl(fds[i], F_DUPFD_CLOEXEC,
					    FIRST_FREE_FD)) < 0)
			error = errno;
		else
			error = posix_spawn_file_actions_adddup2(actions,
								 copies[i], i);
	}
	return error;
}

static pid_t spawn_with(const struct process_plan *plan,
			const int fds[FIRST_FREE_FD])
{
	char *argv[] = { (char *) plan->path, (char *) plan->option, NULL };
	int copies[FIRST_FREE_FD], error;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	pid_t pid = -1;

	for (int i = 0; i < FIRST_FREE_FD; i++)
		copies[i] = -1;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, plan->deaf ? &all : &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);

	if (!(error = assign_fds(&actions, fds, copies)))
		error = posix_spawn(&pid, plan->path, &actions, &attributes,
				    argv, plan->env);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	for (int i = 0; i < FIRST_FREE_FD; i++)
		fd_close(&copies[i]);
	return error ? -error : pid;
}

pid_t process_start(const struct process_plan *plan)
{
	int fds[FIRST_FREE_FD] = {
		[STDIN_FILENO] = -1,
		[STDOUT_FILENO] = plan->inherit_output ? STDOUT_FILENO : -1,
		[STDERR_FILENO] = plan->log_fd,
		[STEP_FD] = plan->step_fd,
		[CONTROL_FD] = plan->control_fd,
		[HOOKS_FD] =
			plan->inherit_output ? STDERR_FILENO : plan->hooks_fd,
	};
	pid_t pid;
	int ours;

	if (!plan->step)
		return spawn_with(plan, fds);
	if (!socket_pair(SOCK_STREAM, &ours, &fds[STEP_FD]))
		return -errno;
	pid = spawn_with(plan, fds);
	close(fds[STEP_FD]);
	/* A program that gets only a part says so. */
	if (pid > 0)
		send_step(ours, plan->step);
	close(ours);
	return pid;
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *arg)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

int milliseconds_until(usec_t deadline)
{
	usec_t now = clock_now();

	if (deadline <= now)
		return 0;
	return (int) MIN((deadline - now) / MILLISECONDS(1) + 1, INT_MAX);
}

bool wait_for_fd(int fd, short events, usec_t deadline)
{
	struct pollfd watched = { .fd = fd, .events = events };

	return TEMP_FAILURE_RETRY(
		       poll(&watched, 1, milliseconds_until(deadline))) > 0;
}
