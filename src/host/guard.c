/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OpenPMIx listens on a loopback TCP port, and believes the uid that a client
 * claims. It has no hook for a new connection, so this file stands in for the C
 * library's accept(), and asks the kernel who owns the other end. A stranger is
 * gone before OpenPMIx reads a byte, which it would do blocking.
 *
 * OpenPMIx 4 accepts on a thread of its own.
 */
#include "host/guard.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/mem.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* In network order; 0 for all. */
static _Atomic uint16_t guarded_port;
static _Atomic int64_t last_refused;
static struct event *_Atomic refusal_event;
static void (*report_refusal)(int64_t owner);

static void take_end(const union socket_address *address, __be16 *port,
		     __be32 host[4])
{
	*port = address->v4.sin_port;
	if (address->any.sa_family == AF_INET6)
		memcpy(host, &address->v6.sin6_addr,
		       sizeof(address->v6.sin6_addr));
	else
		memcpy(host, &address->v4.sin_addr,
		       sizeof(address->v4.sin_addr));
}

/* The uid that owns the socket at `theirs`, or -errno. */
static int64_t ask_owner(const union socket_address *theirs,
			 const union socket_address *ours)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		.header = { .nlmsg_len = sizeof(request),
			    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
			    .nlmsg_flags = NLM_F_REQUEST },
		.body = { .sdiag_family = (uint8_t) theirs->any.sa_family,
			  .sdiag_protocol = IPPROTO_TCP,
			  .idiag_states = UINT32_MAX,
			  .id.idiag_cookie = { INET_DIAG_NOCOOKIE,
					       INET_DIAG_NOCOOKIE } },
	};
	struct {
		struct nlmsghdr header;
		union {
			struct inet_diag_msg found;
			struct nlmsgerr failure;
		};
	} reply = { 0 };
	struct inet_diag_sockid *id = &request.body.id;
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC,
			NETLINK_SOCK_DIAG);
	int64_t owner;

	if (fd < 0)
		return -errno;
	take_end(theirs, &id->idiag_sport, id->idiag_src);
	take_end(ours, &id->idiag_dport, id->idiag_dst);
	if (send(fd, &request, sizeof(request), 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		owner = -errno;
	else if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		owner = reply.failure.error ? reply.failure.error : -EPROTO;
	/* A closed socket reads as root's, and a listener is not the peer. */
	else if (!reply.found.idiag_inode ||
		 reply.found.id.idiag_dport != id->idiag_dport)
		owner = -ENOTCONN;
	else
		owner = reply.found.idiag_uid;
	close(fd);
	return owner;
}

static void refuse(int64_t owner)
{
	struct event *event = refusal_event;

	last_refused = owner;
	if (event)
		event_active(event, 0, 0);
}

static bool may_enter(int fd)
{
	union socket_address ours = { 0 }, theirs = { 0 };
	socklen_t our_len = sizeof(ours), their_len = sizeof(theirs);
	uint16_t port = guarded_port;
	int64_t owner;

	if (getsockname(fd, &ours.any, &our_len))
		return false;
	/* Some of libfabric's providers accept too. */
	if (port && (ours.any.sa_family == AF_UNIX || ours.v4.sin_port != port))
		return true;
	if (getpeername(fd, &theirs.any, &their_len))
		return false;

	if ((owner = ask_owner(&theirs, &ours)) == geteuid())
		return true;
	if (owner != -ENOTCONN)
		refuse(owner);
	return false;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int accept(int listener, __SOCKADDR_ARG address, socklen_t *restrict len)
{
	int fd = accept4(listener, address, len, SOCK_CLOEXEC);

	if (fd >= 0 && may_enter(fd))
		return fd;
	if (fd >= 0)
		close(fd);
	/* OpenPMIx would stop listening, and leave its clients to wait. */
	else if (errno == EMFILE || errno == ENFILE)
		refuse(-EMFILE);
	else
		return -1;
	errno = EAGAIN;
	return -1;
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

/* A socket may connect to itself, and is then both ends. */
int guard_try(void)
{
	union socket_address end = {
		.v4 = { .sin_family = AF_INET,
			.sin_addr.s_addr = htonl(INADDR_LOOPBACK) },
	};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(end.v4);
	int64_t owner;

	if (fd < 0)
		return -errno;
	if (bind(fd, &end.any, len) || getsockname(fd, &end.any, &len) ||
	    connect(fd, &end.any, len))
		owner = -errno;
	else
		owner = ask_owner(&end, &end);
	close(fd);
	return (int) MIN(owner, 0);
}
