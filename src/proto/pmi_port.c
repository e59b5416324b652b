/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/pmi_port.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

/* 127.128.0.0; a pid has 22 bits. */
#define FIRST_AGENT_ADDRESS 0x7f800000U

static int listen_on_loopback(in_addr_t host, uint16_t port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(host),
				       .sin_port = htons(port) };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, error;

	if (fd < 0)
		return -errno;
	if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    (!port ||
	     !setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on))) &&
	    (host != INADDR_ANY || !setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE,
					       "lo", sizeof("lo"))) &&
	    !bind(fd, (struct sockaddr *) &address, sizeof(address)) &&
	    !listen(fd, INT_MAX))
		return fd;
	error = errno;
	close(fd);
	return -error;
}

int pmi_port_listen_for_node(void)
{
	return listen_on_loopback(INADDR_ANY, PMI_PORT_NUMBER);
}

int pmi_port_listen_for_step(void)
{
	in_addr_t host = FIRST_AGENT_ADDRESS | (in_addr_t) getpid();
	int fd = listen_on_loopback(host, PMI_PORT_NUMBER);

	return fd >= 0 ? fd : listen_on_loopback(host, 0);
}
