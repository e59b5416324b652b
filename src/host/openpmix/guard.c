/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OpenPMIx listens on a loopback TCP port, and believes the uid that a client
 * claims. It has no hook for a new connection, so this file stands in for the C
 * library's accept(), and asks the kernel who owns the other end. A stranger is
 * gone before OpenPMIx reads a byte, which it would do blocking.
 *
 * OpenPMIx 4 accepts on a thread of its own.
 */
#include "host/openpmix/guard.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "io/owner.h"
#include "util/descriptor.h"
#include "util/mem.h"

/* No process may have more, unless fs.nr_open is raised. */
#define FDS_MAX (1 << 20)

/* In network order; 0 for all. */
static _Atomic uint16_t guarded_port;
static bool is_lifted;
static _Atomic int64_t last_refused;
static struct event *_Atomic refusal_event;
static void (*report_refusal)(int64_t owner);
/* By descriptor: it has passed, and its client has yet to be announced. */
static atomic_bool vetted[FDS_MAX];

static void refuse(int64_t owner)
{
	struct event *event = refusal_event;

	last_refused = owner;
	if (event)
		event_active(event, 0, 0);
}

static bool may_enter(int fd)
{
	/* The port has the same place in an address of either family. */
	struct sockaddr_in6 ours = { 0 };
	socklen_t len = sizeof(ours);
	uint16_t port = guarded_port;
	struct tcp_owner owner = { 0 };
	int error;

	if (getsockname(fd, (struct sockaddr *) &ours, &len))
		return false;
	if (port && (ours.sin6_family == AF_UNIX || ours.sin6_port != port))
		return true;

	error = fd < FDS_MAX ? tcp_owner_of(fd, &owner) : -EMFILE;
	if (error || owner.uid != geteuid()) {
		if (error != -ENOTCONN)
			refuse(error ? error : (int64_t) owner.uid);
		return false;
	}
	vetted[fd] = true;
	return true;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int accept(int listener, __SOCKADDR_ARG address, socklen_t *restrict len)
{
	int fd = accept4(listener, address, len, SOCK_CLOEXEC);

	if (is_lifted || (fd < 0 && errno != EMFILE && errno != ENFILE))
		return fd;
	/* OpenPMIx would stop listening, and leave its clients to wait. */
	if (fd < 0)
		refuse(-EMFILE);
	else if (may_enter(fd))
		return fd;
	fd_close(&fd);
	errno = EAGAIN;
	return -1;
}

void guard_lift(void)
{
	is_lifted = true;
}

bool guard_has_vetted(int fd)
{
	return fd >= 0 && fd < FDS_MAX && atomic_exchange(&vetted[fd], false);
}

static void on_refusal(evutil_socket_t fd, short events, void *arg)
{
	report_refusal(last_refused);
}

void guard_narrow(uint16_t port, struct event_base *base,
		  void (*refused)(int64_t owner))
{
	report_refusal = refused;
	refusal_event = mem_check(event_new(base, -1, 0, on_refusal, NULL));
	guarded_port = htons(port);
}
