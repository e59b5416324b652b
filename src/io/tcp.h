/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Connected TCP sockets: non-blocking, close-on-exec and without Nagle's
 * delay. Functions that return an int give -errno on failure.
 */
#ifndef PMIX_FAB_TCP_H
#define PMIX_FAB_TCP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "util/clock.h"

struct tcp_address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

enum tcp_health {
	/* The other machine has all that was written. */
	TCP_HEALTH_IDLE,
	/* Not yet; perhaps its process does not read. */
	TCP_HEALTH_SENDING,
	/* The other machine does not answer. */
	TCP_HEALTH_SILENT,
};

/* Starts connecting. The socket turns writable when the outcome is known. */
int tcp_connect(const struct sockaddr_storage *address);
int tcp_connect_result(int fd);

int tcp_accept(int listener);

/* Have the kernel hold a connection back until it has sent something. */
void tcp_defer_accept(int listener, usec_t limit);

/*
 * Have the kernel fail an idle connection whose other machine has been silent
 * for `limit`, at most 20 minutes. While there is data to send it does not: ask
 * tcp_check() then.
 * With `outlast`, wait until the other end has surely given up under the same
 * limit: failing sends a reset, which it would take for our death.
 */
void tcp_keep_alive(int fd, usec_t limit, bool outlast);
usec_t tcp_outlast(usec_t limit);
enum tcp_health tcp_check(int fd, usec_t limit);

/* Stop sending again, which a peer that still hears us would take for life. */
void tcp_fall_silent(int fd);

struct tcp_address_text
tcp_address_format(const struct sockaddr_storage *address);

#endif
