/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Descriptors and local sockets. Nothing here exits. */
#ifndef PMIX_FAB_UTIL_DESCRIPTOR_H
#define PMIX_FAB_UTIL_DESCRIPTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define DATAGRAM_FDS_MAX 4

/*
 * One datagram with up to DATAGRAM_FDS_MAX descriptors. They return its length
 * or -errno. Those received are close-on-exec, and the rest of `fds` is -1.
 */
ssize_t datagram_send(int socket, const void *data, size_t len, const int *fds,
		      size_t fd_count, int flags);
ssize_t datagram_receive(int socket, void *data, size_t size, int *fds,
			 size_t fd_count);

/* Both ends are close-on-exec. Sets errno on failure. */
bool socket_pair(int type, int *ours, int *theirs);

/* As accept(), for a connection that is non-blocking and close-on-exec. */
int socket_accept(int listener);

void address_set_port(struct sockaddr_storage *address, uint16_t port);

/* Closes it unless it is -1, and sets it to that. */
void fd_close(int *fd);

void fds_close_from(int first);

#endif
