/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/pmi_door.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "conf/names.h"
#include "io/user_listener.h"
#include "node/lineage.h"
#include "pmi/greeting.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/process_state.h"
#include "util/watch.h"

struct pmi_door {
	struct node *node;
	struct user_listener *listener;
	struct tcp_address_text address;
	pmi_door_admit_f *admit;
	void *arg;
	/* To pmix-fab-solo, or -1 until it is needed. */
	int solo;
};

/* A connection of the job's user that has yet to say who it is. */
struct visitor {
	struct pmi_door *door;
	struct event *input;
	uint32_t inode;
};

/* Returns 0 or errno. */
static int start_solo(struct pmi_door *door)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int theirs, error;

	if (!socket_pair(SOCK_SEQPACKET, &door->solo, &theirs))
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
	error = posix_spawn(NULL, SOLO_PATH, &actions, &attributes,
			    (char *[]){ (char *) SOLO_PATH, NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	close(theirs);
	return error;
}

void pmi_door_send_solo(struct pmi_door *door, int fd)
{
	int error = door->solo < 0 ? start_solo(door) : 0;
	ssize_t sent =
		error ? -error :
			datagram_send(door->solo, "", 1, &fd, 1, MSG_DONTWAIT);

	if (sent >= 0)
		return;
	log_note("%s does not take a PMI program that is no rank: %s",
		 SOLO_PATH, strerror((int) -sent));
	if (sent != -EAGAIN)
		fd_close(&door->solo);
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
	struct pmi_door *door = visitor->door;
	pid_t program = 0;
	struct rank *rank =
		lineage_find_rank(door->node, visitor->inode,
				  node_rank(door->node, greeting.id), &program);

	event_free(visitor->input);
	free(visitor);
	if (rank && is_torchrun_worker(rank, program))
		rank = NULL;
	if (rank && would_misread_rank(rank, program, greeting)) {
		node_fail_caller(
			door->node,
			"a program uses " PMI2_RANK_FUNCTION
			", which is right only in a task's own executable: start it without a wrapper, or use --mpi=pmi2");
	} else if (rank && door->admit(door->arg, rank, program, fd)) {
		return;
	} else {
		log_debug("process %d is no rank, and runs by itself", program);
		pmi_door_send_solo(door, fd);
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
	struct pmi_door *door = arg;
	struct timeval wait =
		clock_timeval(SECONDS(node_timeout(door->node, 0)));
	struct visitor *visitor = mem_new(struct visitor);

	*visitor = (struct visitor){
		door, watch_open(door->node->base, fd, on_greeting, visitor),
		inode
	};
	event_add(visitor->input, &wait);
}

static void on_refused(void *arg, int64_t owner)
{
	const struct pmi_door *door = arg;

	node_refused(door->node, "PMI", owner);
}

struct pmi_door *pmi_door_create(struct node *node, int listener,
				 pmi_door_admit_f *admit, void *arg)
{
	static const struct user_listener_ops ops = { on_accepted, on_refused };
	struct pmi_door *door = mem_new(struct pmi_door);
	struct sockaddr_storage address = { 0 };
	socklen_t len = sizeof(address);

	getsockname(listener, (struct sockaddr *) &address, &len);
	*door = (struct pmi_door){
		.node = node,
		.listener =
			user_listener_create(node->base, listener, &ops, door),
		.address = tcp_address_format(&address),
		.admit = admit,
		.arg = arg,
		.solo = -1,
	};
	return door;
}

const char *pmi_door_address(const struct pmi_door *door)
{
	return door->address.text;
}
