/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/pmi_port_holder.h"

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
} pmi_port_holder = { .listener = -1, .stop_fd = -1 };

/* False once we are to stop. */
static bool await(int fd)
{
	struct pollfd watched[] = { { pmi_port_holder.stop_fd, POLLIN, 0 },
				    { fd, POLLIN, 0 } };

	return TEMP_FAILURE_RETRY(poll(watched, ARRAY_SIZE(watched), -1)) > 0 &&
	       !watched[0].revents;
}

/* If we stop first, it goes on until its programs have ended. */
static bool run_singleton(void)
{
	int ours = -1, theirs = -1, status = -1;
	pid_t pid;

	/* It does not use this socket, which hangs up as it exits. */
	if (!socket_pair(SOCK_STREAM, &ours, &theirs))
		return false;
	pid = process_start(&(struct process_plan){
		.path = SINGLETON_PATH,
		.step_fd = pmi_port_holder.listener,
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

static void *keep_listener(void *arg)
{
	while (await(pmi_port_holder.listener)) {
		int fd;

		if (run_singleton())
			continue;
		if (wait_for_fd(pmi_port_holder.stop_fd, POLLIN,
				clock_now() + FAILURE_PAUSE))
			break;
		error("mpi/pmix_fab: %s failed, so a program that inherited PMI_PORT is turned away",
		      SINGLETON_PATH);
		fd = socket_accept(pmi_port_holder.listener);
		fd_close(&fd);
	}
	return NULL;
}

void pmi_port_holder_start(void)
{
	if (pmi_port_holder.listener >= 0)
		return;
	if ((pmi_port_holder.listener = pmi_port_listen_for_node()) < 0) {
		info("mpi/pmix_fab: cannot listen on loopback port %d: %s; an MPICH program fails if it inherits another step's PMI_PORT",
		     PMI_PORT_NUMBER, strerror(-pmi_port_holder.listener));
	} else if ((pmi_port_holder.stop_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
		   thread_start(&pmi_port_holder.thread, keep_listener, NULL)) {
		error("mpi/pmix_fab: no descriptor or thread is left for the PMI port");
		fd_close(&pmi_port_holder.stop_fd);
		fd_close(&pmi_port_holder.listener);
	}
}

void pmi_port_holder_stop(void)
{
	if (pmi_port_holder.listener < 0)
		return;
	eventfd_write(pmi_port_holder.stop_fd, 1);
	pthread_join(pmi_port_holder.thread, NULL);
	fd_close(&pmi_port_holder.stop_fd);
	fd_close(&pmi_port_holder.listener);
}
