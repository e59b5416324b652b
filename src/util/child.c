/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/child.h"

#include <signal.h>
#include <sys/wait.h>

struct child_watch {
	struct event *signal;
	pid_t pid;
	void (*ended)(void *arg, int wait_status);
	void *arg;
};

static void on_signal(evutil_socket_t signal, short events, void *arg)
{
	struct child_watch *watch = arg;
	int wait_status = 0;

	if (!waitpid(watch->pid, &wait_status, WNOHANG))
		return;
	event_del(watch->signal);
	watch->ended(watch->arg, wait_status);
}

struct child_watch *child_watch_new(struct event_base *base, pid_t pid,
				    void (*ended)(void *arg, int wait_status),
				    void *arg)
{
	struct child_watch *watch = mem_new(struct child_watch);
	sigset_t signals;

	*watch = (struct child_watch){
		mem_check(evsignal_new(base, SIGCHLD, on_signal, watch)), pid,
		ended, arg
	};
	if (event_add(watch->signal, NULL))
		mem_exhausted();
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	/* It may have ended already. */
	event_active(watch->signal, EV_SIGNAL, 1);
	return watch;
}

void child_watch_free(struct child_watch *watch)
{
	if (watch)
		event_free(watch->signal);
	free(watch);
}
