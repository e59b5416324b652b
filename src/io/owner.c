/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "io/owner.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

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

static int ask_kernel(const union socket_address *theirs,
		      const union socket_address *ours, struct tcp_owner *owner)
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
	int error = 0;

	if (fd < 0)
		return -errno;
	take_end(theirs, &id->idiag_sport, id->idiag_src);
	take_end(ours, &id->idiag_dport, id->idiag_dst);
	if (send(fd, &request, sizeof(request), 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		error = -errno;
	else if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		error = reply.failure.error ? reply.failure.error : -EPROTO;
	/* A closed socket reads as root's, and a listener is not the peer. */
	else if (!reply.found.idiag_inode ||
		 reply.found.id.idiag_dport != id->idiag_dport)
		error = -ENOTCONN;
	else
		*owner = (struct tcp_owner){ reply.found.idiag_uid,
					     reply.found.idiag_inode };
	close(fd);
	return error;
}

int tcp_owner_of(int fd, struct tcp_owner *owner)
{
	union socket_address ours = { 0 }, theirs = { 0 };
	socklen_t our_len = sizeof(ours), their_len = sizeof(theirs);

	if (getsockname(fd, &ours.any, &our_len) ||
	    getpeername(fd, &theirs.any, &their_len))
		return -ENOTCONN;
	return ask_kernel(&theirs, &ours, owner);
}

/* A socket may connect to itself, and is then both ends. */
int tcp_owner_try(void)
{
	union socket_address end = {
		.v4 = { .sin_family = AF_INET,
			.sin_addr.s_addr = htonl(INADDR_LOOPBACK) },
	};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), error;
	socklen_t len = sizeof(end.v4);
	struct tcp_owner owner;

	if (fd < 0)
		return -errno;
	if (bind(fd, &end.any, len) || getsockname(fd, &end.any, &len) ||
	    connect(fd, &end.any, len))
		error = -errno;
	else
		error = tcp_owner_of(fd, &owner);
	close(fd);
	return error;
}
