/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Listening TCP sockets. This needs only libc, so the plugin may use it. */
#ifndef PMIX_FAB_LISTEN_H
#define PMIX_FAB_LISTEN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/*
 * A non-blocking, close-on-exec listener on the wildcard address, or -errno.
 * AF_UNSPEC means both families where the machine has IPv6. The search for a
 * free port starts at a random one of the range; the range 0, 0 means any.
 */
int tcp_listen(sa_family_t family, uint16_t first_port, uint16_t last_port);

/*
 * The same for any port, but it only holds it. The kernel picks that for nobody
 * else, yet a server that asks for it with SO_REUSEADDR can listen there.
 */
int tcp_reserve(void);

/* Whether at least `count` ports of the range could be listened on now. */
bool tcp_ports_are_free(uint16_t first_port, uint16_t last_port,
			uint32_t count);

/* The socket's own port, or 0. */
uint16_t tcp_port(int fd);

#endif
