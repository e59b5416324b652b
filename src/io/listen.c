/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "io/listen.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <unistd.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static int open_port(sa_family_t family, uint16_t port, bool listens)
{
	union address address = { .v6 = { .sin6_family = AF_INET6,
					  .sin6_port = htons(port) } };
	socklen_t len = sizeof(address.v6);
	int on = 1, v6_only = family == AF_INET6;
	int fd, error;

	if (family == AF_INET) {
		address.v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						   .sin_port = htons(port) };
		len = sizeof(address.v4);
	}
	fd = socket(address.any.sa_family,
		    SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;

	/* The kernel cuts the backlog down to net.core.somaxconn. */
	if ((!listens ||
	     !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on))) &&
	    (family == AF_INET || !setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY,
					      &v6_only, sizeof(v6_only))) &&
	    !bind(fd, &address.any, len) &&
	    !(listens ? listen(fd, INT_MAX) :
			setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on,
				   sizeof(on))))
		return fd;

	error = errno;
	close(fd);
	return -error;
}

static int open_in_range(sa_family_t family, uint16_t first, uint16_t last,
			 bool listens)
{
	uint32_t count = (uint32_t) last - first + 1;
	uint32_t start;
	int fd = -EADDRINUSE;

	if (getrandom(&start, sizeof(start), GRND_NONBLOCK) != sizeof(start))
		start = (uint32_t) getpid();
	start %= count;

	for (uint32_t i = 0; i < count; i++) {
		fd = open_port(family, (uint16_t) (first + (start + i) % count),
			       listens);
		if (fd != -EADDRINUSE)
			break;
	}
	return fd;
}

static int open_any(sa_family_t family, uint16_t first_port, uint16_t last_port,
		    bool listens)
{
	int fd;

	if (family != AF_UNSPEC && family != AF_INET && family != AF_INET6)
		return -EAFNOSUPPORT;
	if (first_port > last_port || (!first_port && last_port))
		return -EINVAL;

	fd = open_in_range(family, first_port, last_port, listens);
	if (fd == -EAFNOSUPPORT && family == AF_UNSPEC)
		fd = open_in_range(AF_INET, first_port, last_port, listens);
	return fd;
}

int tcp_listen(sa_family_t family, uint16_t first_port, uint16_t last_port)
{
	return open_any(family, first_port, last_port, true);
}

int tcp_reserve(void)
{
	return open_any(AF_UNSPEC, 0, 0, false);
}

/* With SO_REUSEADDR, a socket that is only bound keeps nobody from the port. */
static bool port_is_free(uint16_t port)
{
	union address address = { .v4 = { .sin_family = AF_INET,
					  .sin_port = htons(port) } };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
	bool is_free;

	if (fd < 0)
		return true;
	is_free = !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
		  !bind(fd, &address.any, sizeof(address.v4));
	close(fd);
	return is_free;
}

bool tcp_ports_are_free(uint16_t first_port, uint16_t last_port, uint32_t count)
{
	for (uint32_t port = first_port; count && port <= last_port; port++)
		count -= port_is_free((uint16_t) port);
	return !count;
}

uint16_t tcp_port(int fd)
{
	union address address = { .v6 = { 0 } };
	socklen_t len = sizeof(address);

	if (getsockname(fd, &address.any, &len))
		return 0;
	if (address.any.sa_family == AF_INET)
		return ntohs(address.v4.sin_port);
	if (address.any.sa_family == AF_INET6)
		return ntohs(address.v6.sin6_port);
	return 0;
}
