/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who holds the other end of a TCP connection within this machine. */
#ifndef PMIX_FAB_IO_OWNER_H
#define PMIX_FAB_IO_OWNER_H

#include <stdint.h>
#include <sys/types.h>

struct tcp_owner {
	uid_t uid;
	/* The socket's, as /proc/PID/fd shows it. */
	uint32_t inode;
};

/* Returns 0 or -errno, which is -ENOTCONN if that end has been closed. */
int tcp_owner_of(int fd, struct tcp_owner *owner);

/* Whether the kernel names owners at all: 0 or -errno. */
int tcp_owner_try(void);

#endif
