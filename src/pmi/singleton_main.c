/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-singleton: answers PMI programs that have inherited a step's
 * PMI_PORT but are no rank of it, so that each runs by itself, as it would
 * without us. They may outlast the step, and so this is no part of the agent.
 *
 * STEP_FD is slurmd's listener, or a socket on which an agent passes on
 * connections. It exits once none is left, and slurmd starts it again.
 */
#include <errno.h>
#include <sodium.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pmi/singleton.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/identity.h"
#include "util/timer.h"
#include "util/watch.h"

#define NOBODY 65534
/* Each holds at most 2 MiB. */
#define SINGLETONS_MAX 1000
/* A step's own runs outside the job's limits. Real programs need a few KiB. */
#define STEP_DATA_BYTES_MAX (32 << 20)
#define IDLE_WAIT SECONDS(1)

static struct event_base *base;
static struct event *source;
static struct timer *idle;
static unsigned singleton_count;
static int is_listener;

static void on_idle(void *arg)
{
	if (!singleton_count && (is_listener || !source))
		event_base_loopbreak(base);
}

static void on_ended(void)
{
	singleton_count--;
	timer_start(idle, is_listener ? IDLE_WAIT : 0);
}

static void on_source(evutil_socket_t from, short events, void *arg)
{
	int fd = -1;
	char byte;

	if (is_listener) {
		fd = socket_accept(from);
	} else if (datagram_receive(from, &byte, sizeof(byte), &fd, 1) ==
		   -EPIPE) {
		watch_close(&source);
		on_idle(NULL);
	}
	if (fd >= 0 && singleton_count < SINGLETONS_MAX) {
		singleton_count++;
		singleton_serve(base, fd, on_ended);
	} else {
		fd_close(&fd);
	}
}

int main(void)
{
	socklen_t len = sizeof(is_listener);
	struct rlimit files = { 0 };

	/* slurmd sees our exit by CONTROL_FD. */
	fds_close_from(CONTROL_FD + 1);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	if (getsockopt(STEP_FD, SOL_SOCKET, SO_ACCEPTCONN, &is_listener,
		       &len) ||
	    (!geteuid() && !identity_assume(NOBODY, NOBODY, NULL, 0)) ||
	    sodium_init() < 0)
		return EXIT_FAILURE;
#ifndef WITH_SANITIZERS
	if (!is_listener)
		setrlimit(RLIMIT_DATA, &(struct rlimit){ STEP_DATA_BYTES_MAX,
							 STEP_DATA_BYTES_MAX });
#endif
	base = mem_check(event_base_new());
	source = watch_open(base, STEP_FD, on_source, NULL);
	idle = timer_new(base, on_idle, NULL);
	timer_start(idle, IDLE_WAIT);
	return event_base_dispatch(base) ? EXIT_FAILURE : EXIT_SUCCESS;
}
