/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/doorman.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/compat.h"
#include "plugins/mpi/pmix/process.h"
#include "proto/pmi_port.h"
#include "util/descriptor.h"
#include "util/macros.h"
#include "util/process.h"

/* So that a program that cannot start is not tried without a pause. */
#define FAILURE_PAUSE SECONDS(1)
#define EXIT_WAIT_MS 1000

static struct {
	int listener, stop_fd;
	pthread_t thread;
} doorman = { .listener = -1, .stop_fd = -1 };

/* False once we are to stop. */
static bool await(int fd)
{
	struct pollfd watched[] = { { doorman.stop_fd, POLLIN, 0 },
				    { fd, POLLIN, 0 } };

	return TEMP_FAILURE_RETRY(poll(watched, ARRAY_SIZE(watched), -1)) > 0 &&
	       !watched[0].revents;
}

/* If we stop first, it goes on until its programs have ended. */
static bool run_solo(void)
{
	int ours = -1, theirs = -1, status = -1;
	pid_t pid;

	/* It does not use this socket, which hangs up as it exits. */
	if (!socket_pair(SOCK_STREAM, &ours, &theirs))
		return false;
	pid = process_start(&(struct process_plan){
		.path = SOLO_PATH,
		.step_fd = doorman.listener,
		.env = (char *[]){ NULL },
		.log_fd = -1,
		.control_fd = theirs,
		.hooks_fd = -1,
	});
	close(theirs);
	if (pid > 0 && await(ours) && process_await(pid, EXIT_WAIT_MS))
		waitpid(pid, &status, WNOHANG);
	close(ours);
	return !status;
}

static void *keep_door(void *arg)
{
	while (await(doorman.listener)) {
		int fd;

		if (run_solo())
			continue;
		if (wait_for_fd(doorman.stop_fd, POLLIN,
				clock_now() + FAILURE_PAUSE))
			break;
		error("mpi/pmix_fab: %s failed, so a program that inherited PMI_PORT is turned away",
		      SOLO_PATH);
		fd = socket_accept(doorman.listener);
		fd_close(&fd);
	}
	return NULL;
}

void doorman_start(void)
{
	if (doorman.listener >= 0)
		return;
	if ((doorman.listener = pmi_port_listen_for_node()) < 0) {
		info("mpi/pmix_fab: cannot listen on loopback port %d: %s; an MPICH program fails if it inherits another step's PMI_PORT",
		     PMI_PORT_NUMBER, strerror(-doorman.listener));
	} else if ((doorman.stop_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
		   thread_start(&doorman.thread, keep_door, NULL)) {
		error("mpi/pmix_fab: no descriptor or thread is left for the PMI port");
		fd_close(&doorman.stop_fd);
		fd_close(&doorman.listener);
	}
}

void doorman_stop(void)
{
	if (doorman.listener < 0)
		return;
	eventfd_write(doorman.stop_fd, 1);
	pthread_join(doorman.thread, NULL);
	fd_close(&doorman.stop_fd);
	fd_close(&doorman.listener);
}
