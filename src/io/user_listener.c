/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "io/user_listener.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "io/owner.h"
#include "io/tcp.h"
#include "util/descriptor.h"
#include "util/watch.h"

struct user_listener {
	struct event *watch;
	const struct user_listener_ops *ops;
	void *arg;
};

int user_listener_open(void)
{
	struct sockaddr_in loopback = { .sin_family = AF_INET,
					.sin_addr.s_addr =
						htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error;

	if (fd >= 0 &&
	    !bind(fd, (struct sockaddr *) &loopback, sizeof(loopback)) &&
	    !listen(fd, INT_MAX))
		return fd;
	error = errno;
	fd_close(&fd);
	return -error;
}

static void on_connection(evutil_socket_t socket, short events, void *arg)
{
	struct user_listener *listener = arg;
	struct tcp_owner owner = { 0 };
	int fd = tcp_accept(socket);
	int error = fd < 0 ? fd : tcp_owner_of(fd, &owner);

	if (error == -EMFILE || error == -ENFILE) {
		/* The socket would stay readable. */
		event_del(listener->watch);
		listener->ops->refused(listener->arg, -EMFILE);
	} else if (!error && owner.uid == geteuid()) {
		listener->ops->accepted(listener->arg, fd, owner.inode);
		return;
	} else if (fd >= 0 && error != -ENOTCONN) {
		listener->ops->refused(listener->arg,
				       error ? error : (int64_t) owner.uid);
	}
	fd_close(&fd);
}

struct user_listener *user_listener_create(struct event_base *base, int fd,
					   const struct user_listener_ops *ops,
					   void *arg)
{
	struct user_listener *listener = mem_new(struct user_listener);

	*listener = (struct user_listener){
		watch_open(base, fd, on_connection, listener), ops, arg
	};
	return listener;
}
