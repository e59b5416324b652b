/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A listening TCP socket on loopback that lets in only processes of our own
 * user. The kernel is asked who owns the other end, so nothing that a stranger
 * sends is ever read.
 */
#ifndef PMIX_FAB_IO_USER_LISTENER_H
#define PMIX_FAB_IO_USER_LISTENER_H

#include <event2/event.h>
#include <stdint.h>

#include "util/mem.h"

struct user_listener_ops {
	/* Takes over `fd`. `inode` is that of the socket's other end. */
	void (*accepted)(void *arg, int fd, uint32_t inode);
	/* `owner` is a uid, or -errno. After -EMFILE, nothing more is accepted.
	 */
	void (*refused)(void *arg, int64_t owner);
};

struct user_listener;

/* On any free port of 127.0.0.1. Returns the socket, or -errno. */
int user_listener_open(void);

struct user_listener *user_listener_create(struct event_base *base, int fd,
					   const struct user_listener_ops *ops,
					   void *arg) NEVER_NULL;

#endif
