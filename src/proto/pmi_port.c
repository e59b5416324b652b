/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/pmi_port.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

/* Agents' addresses are in 127.128.0.0/9. */
#define AGENT_NETWORK 0x7f800000U
#define AGENT_HOST_COUNT 0x7fffffU
#define ADDRESS_TRIES 16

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

/*
 * Listeners must set SO_REUSEPORT to get along with slurmd's, and so two agents
 * could share an address. The same port of UDP, which cannot be shared, marks
 * it as taken for as long as the process lives.
 */
static int reserve(in_addr_t host)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(host),
				       .sin_port = htons(PMI_PORT_NUMBER) };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), error;

	if (fd < 0)
		return -errno;
	if (!bind(fd, (struct sockaddr *) &address, sizeof(address)))
		return 0;
	error = errno;
	close(fd);
	return -error;
}

int pmi_port_listen_for_step(uint32_t random)
{
	in_addr_t host = AGENT_NETWORK;
	int result = -EADDRINUSE;

	for (uint32_t try = 0; result == -EADDRINUSE && try < ADDRESS_TRIES;
	     try++) {
		host = AGENT_NETWORK | (random + try) % AGENT_HOST_COUNT;
		result = reserve(host);
	}
	if (!result)
		result = listen_on_loopback(host, PMI_PORT_NUMBER);
	return result >= 0 ? result : listen_on_loopback(host, 0);
}
