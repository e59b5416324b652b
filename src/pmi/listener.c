/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "conf/names.h"
#include "io/user_listener.h"
#include "node/socket_task.h"
#include "pmi/protocol/greeting.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/process_state.h"
#include "util/watch.h"

struct pmi_listener {
	struct node *node;
	struct user_listener *listener;
	struct tcp_address_text address;
	pmi_listener_admit_f *admit;
	void *arg;
	/* To pmix-fab-singleton, or -1 until it is needed. */
	int singleton;
};

/* A connection of the job's user that has yet to say who it is. */
struct visitor {
	struct pmi_listener *listener;
	struct event *input;
	uint32_t inode;
};

/* Returns 0 or errno. */
static int start_singleton(struct pmi_listener *listener)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int theirs, error;

	if (!socket_pair(SOCK_SEQPACKET, &listener->singleton, &theirs))
		return errno;
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, theirs, STEP_FD);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
					 O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, CONTROL_FD);
	error = posix_spawn(NULL, SINGLETON_PATH, &actions, &attributes,
			    (char *[]){ (char *) SINGLETON_PATH, NULL },
			    environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	close(theirs);
	return error;
}

void pmi_listener_send_singleton(struct pmi_listener *listener, int fd)
{
	int error = listener->singleton < 0 ? start_singleton(listener) : 0;
	ssize_t sent = error ? -error :
			       datagram_send(listener->singleton, "", 1, &fd, 1,
					     MSG_DONTWAIT);

	if (sent >= 0)
		return;
	log_note("%s does not take a PMI program that is no rank: %s",
		 SINGLETON_PATH, strerror((int) -sent));
	if (sent != -EAGAIN)
		fd_close(&listener->singleton);
}

/* torchrun numbers its workers itself, and starts failed ones again. */
static bool is_torchrun_worker(const struct rank *rank, pid_t program)
{
	return program && program != rank->pid &&
	       process_has_variable(program, "TORCHELASTIC_RUN_ID") &&
	       process_has_variable(program, "LOCAL_RANK") &&
	       !process_has_variable(rank->pid, "TORCHELASTIC_RUN_ID");
}

static bool would_misread_rank(const struct rank *rank, pid_t program,
			       struct greeting greeting)
{
	return greeting.is_pmi2 && greeting.id != GREETING_NO_ID &&
	       rank->rank && program &&
	       process_imports(program, PMI2_LIBRARY, PMI2_RANK_FUNCTION);
}

static void show_in(struct visitor *visitor, int fd, struct greeting greeting)
{
	struct pmi_listener *listener = visitor->listener;
	pid_t program = 0;
	struct rank *rank = socket_task_find_rank(
		listener->node, visitor->inode,
		node_rank(listener->node, greeting.id), &program);

	event_free(visitor->input);
	free(visitor);
	if (rank && is_torchrun_worker(rank, program))
		rank = NULL;
	if (rank && would_misread_rank(rank, program, greeting)) {
		node_fail_caller(
			listener->node,
			"a program uses " PMI2_RANK_FUNCTION
			", which is right only in a task's own executable: start it without a wrapper, or use --mpi=pmi2");
	} else if (rank && listener->admit(listener->arg, rank, program, fd)) {
		return;
	} else {
		log_debug("process %d is no rank, and runs by itself", program);
		pmi_listener_send_singleton(listener, fd);
	}
	close(fd);
}

static void on_greeting(evutil_socket_t fd, short events, void *arg)
{
	struct visitor *visitor = arg;
	char text[GREETING_BYTES_MAX] = "";
	ssize_t len = events & EV_READ ?
			      recv(fd, text, sizeof(text) - 1, MSG_PEEK) :
			      0;
	struct greeting greeting = greeting_read(text);

	if (len < 0 && errno == EAGAIN)
		return;
	if (len > 0 && !greeting.answer) {
		show_in(visitor, fd, greeting);
	} else if (len <= 0 || recv(fd, text, greeting.len, 0) < 0 ||
		   send(fd, greeting.answer, strlen(greeting.answer),
			MSG_NOSIGNAL) < 0) {
		watch_close(&visitor->input);
		free(visitor);
	}
}

static void on_accepted(void *arg, int fd, uint32_t inode)
{
	struct pmi_listener *listener = arg;
	struct timeval wait =
		clock_timeval(SECONDS(node_timeout(listener->node, 0)));
	struct visitor *visitor = mem_new(struct visitor);

	*visitor = (struct visitor){ listener,
				     watch_open(listener->node->base, fd,
						on_greeting, visitor),
				     inode };
	event_add(visitor->input, &wait);
}

static void on_refused(void *arg, int64_t owner)
{
	const struct pmi_listener *listener = arg;

	node_refused(listener->node, "PMI", owner);
}

struct pmi_listener *pmi_listener_create(struct node *node, int fd,
					 pmi_listener_admit_f *admit, void *arg)
{
	static const struct user_listener_ops ops = { on_accepted, on_refused };
	struct pmi_listener *listener = mem_new(struct pmi_listener);
	struct sockaddr_storage address = { 0 };
	socklen_t len = sizeof(address);

	getsockname(fd, (struct sockaddr *) &address, &len);
	*listener = (struct pmi_listener){
		.node = node,
		.listener =
			user_listener_create(node->base, fd, &ops, listener),
		.address = tcp_address_format(&address),
		.admit = admit,
		.arg = arg,
		.singleton = -1,
	};
	return listener;
}

const char *pmi_listener_address(const struct pmi_listener *listener)
{
	return listener->address.text;
}
