/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/watch.h"

#include <unistd.h>

struct event *watch_open(struct event_base *base, int fd,
			 event_callback_fn readable, void *arg)
{
	struct event *watch = mem_check(
		event_new(base, fd, EV_READ | EV_PERSIST, readable, arg));

	if (event_add(watch, NULL))
		mem_exhausted();
	return watch;
}

void watch_close(struct event **watch)
{
	int fd;

	if (!*watch)
		return;
	fd = event_get_fd(*watch);
	event_free(*watch);
	*watch = NULL;
	close(fd);
}
