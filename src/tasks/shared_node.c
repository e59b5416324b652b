/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tasks/shared_node.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/control.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/macros.h"

#define NAME_DIGEST_BYTES 16
/* The first agent may have bound the name and not yet listen. */
#define CONNECT_TRIES 1000
#define CONNECT_PAUSE_USEC 1000

/* Who slurmstepd runs as; a user who holds the name is no agent. */
static uid_t daemon_uid;

/* An abstract name, which no user can guess before it is bound. */
static struct sockaddr_un rank_coll_place(const struct step *step)
{
	struct sockaddr_un place = { .sun_family = AF_UNIX };
	char digits[2 * NAME_DIGEST_BYTES + 1];
	uint8_t digest[NAME_DIGEST_BYTES];

	crypto_generichash(digest, sizeof(digest),
			   (const uint8_t *) step->head_text,
			   strlen(step->head_text), NULL, 0);
	(void) snprintf(
		place.sun_path + 1, sizeof(place.sun_path) - 1,
		"pmix_fab.%u.%u.%u.%s", step->job_id, step->step_id, step->node,
		sodium_bin2hex(digits, sizeof(digits), digest, sizeof(digest)));
	return place;
}

/* Its pid, which is 0 in another PID namespace, or -1 with errno set. */
static pid_t other_agent(int connection)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &len))
		return -1;
	errno = EACCES;
	return peer.uid == daemon_uid ? peer.pid : -1;
}

bool share_greet(int control, pid_t agent)
{
	struct control hello = { .type = CONTROL_HELLO, .value = agent };
	char path[sizeof("/proc/-2147483648")];
	int directory, error;

	(void) snprintf(path, sizeof(path), "/proc/%d", agent);
	directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if ((error = control_write(control, &hello, directory)))
		log_error("the agent cannot greet slurmstepd: %s",
			  strerror(-error));
	fd_close(&directory);
	return !error;
}

static bool hand_over(int connection, const struct step *step)
{
	const int fds[] = { CONTROL_FD, HOOKS_FD };
	pid_t first = other_agent(connection);

	return first >= 0 && share_greet(CONTROL_FD, first) &&
	       datagram_send(connection, &step->own_rank,
			     sizeof(step->own_rank), fds, ARRAY_SIZE(fds),
			     0) > 0;
}

int share_elect(const struct step *step)
{
	struct sockaddr_un place = rank_coll_place(step);
	const struct sockaddr *address = (struct sockaddr *) &place;
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK,
			0);

	daemon_uid = geteuid();
	for (int try = 0; fd >= 0 && try < CONNECT_TRIES; try++) {
		if (!bind(fd, address, sizeof(place)) && !listen(fd, SOMAXCONN))
			return fd;
		if (!connect(fd, address, sizeof(place))) {
			if (hand_over(fd, step))
				_exit(EXIT_SUCCESS);
			break;
		}
		usleep(CONNECT_PAUSE_USEC);
	}
	log_error("the job's components on this node cannot share an agent: %s",
		  strerror(errno));
	fd_close(&fd);
	return -1;
}

int share_accept(int listener)
{
	int connection = socket_accept(listener);

	if (connection >= 0 && other_agent(connection) < 0)
		fd_close(&connection);
	return connection;
}

bool share_receive(int connection, struct share_handover *handover)
{
	int fds[2];
	bool whole = datagram_receive(connection, &handover->own_rank,
				      sizeof(handover->own_rank), fds,
				      ARRAY_SIZE(fds)) ==
			     sizeof(handover->own_rank) &&
		     fds[1] >= 0;

	if (!whole) {
		fd_close(&fds[0]);
		fd_close(&fds[1]);
	}
	handover->control = fds[0];
	handover->hooks = fds[1];
	return whole;
}
