/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/status_fetch.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/slurm.h"
#include "conf/names.h"
#include "io/listen.h"
#include "proto/status_request.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/macros.h"

#define CALL_WAIT SECONDS(12)
/* After the last status request. */
#define LAST_CALL_WAIT SECONDS(3)
#define REPORT_WAIT SECONDS(5)
#define STACKS_WAIT SECONDS(15)
#define CALLERS_MAX 64
#define REPORT_MAX ((size_t) 1 << 30)

enum {
	LISTENER,
	FORWARDER,
	FIRST_CALLER
};

static int open_port(const char *config)
{
	char *range = slurm_config_value(config, "SrunPortRange"), *end = NULL;
	unsigned long first = range ? strtoul(range, &end, 10) : 0;
	unsigned long last =
		end && *end == '-' ? strtoul(end + 1, NULL, 10) : 0;

	free(range);
	return tcp_listen(AF_UNSPEC, (uint16_t) first, (uint16_t) last);
}

/* slurmd fills in %n. The second is for one that does not run as root. */
static void find_sockets(const struct running_step *step, const char *config,
			 char *sockets[2])
{
	char *spool = slurm_config_value(config, "SlurmdSpoolDir");

	sockets[0] = mem_printf(STATUS_SOCKET_START "%%n.%u.%u", step->job_id,
				step->step_id);
	sockets[1] =
		mem_printf("%s/pmix.%u.%u/" STATUS_REQUEST_SOCKET,
			   spool ? spool : "", step->job_id, step->step_id);
	free(spool);
}

/*
 * The token goes by a socket, as all can read a command line. Our end of it,
 * `ours`, hangs up as the program exits. Returns 0 on failure.
 */
static pid_t start_forwarder(const struct running_step *step,
			     const char *config,
			     const struct status_request *status_request,
			     int *ours)
{
	char *argv[5] = { (char *) FORWARD_PATH, step->nodes };
	struct blob *bytes =
		blob_from_record(TYPE_OF(status_request), status_request);
	posix_spawn_file_actions_t actions;
	int theirs = -1;
	pid_t pid = 0;

	find_sockets(step, config, argv + 2);
	posix_spawn_file_actions_init(&actions);
	if (!socket_pair(SOCK_SEQPACKET, ours, &theirs) ||
	    write(*ours, bytes->data, bytes->len) < 0 ||
	    posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO) ||
	    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO,
					     "/dev/null", O_WRONLY, 0) ||
	    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO,
					     STDERR_FILENO) ||
	    posix_spawn(&pid, FORWARD_PATH, &actions, NULL, argv, environ))
		pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	if (!pid)
		fd_close(ours);
	fd_close(&theirs);
	blob_unref(bytes);
	free(argv[2]);
	free(argv[3]);
	return pid;
}

static int milliseconds_until(usec_t deadline)
{
	usec_t now = clock_now();

	return (int) ((MAX(deadline, now) - now) / 1000);
}

static bool shows_token(int fd, const struct status_request *status_request)
{
	uint8_t shown[STATUS_REQUEST_TOKEN_BYTES];

	return read(fd, shown, sizeof(shown)) == sizeof(shown) &&
	       !sodium_memcmp(shown, status_request->token, sizeof(shown));
}

static bool has_reached_any(pid_t forwarder)
{
	siginfo_t end = { 0 };

	return !waitid(P_PID, (id_t) forwarder, &end, WEXITED | WNOWAIT) &&
	       !end.si_status;
}

/* The first caller that shows the token, or -1. Closes all else. */
static int await_call(int listener, pid_t forwarder, int forwarder_fd,
		      const struct status_request *status_request,
		      const char **why)
{
	struct pollfd fds[FIRST_CALLER + CALLERS_MAX];
	usec_t deadline = clock_now() + CALL_WAIT;
	size_t next = 0;
	int agent = -1;

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	fds[LISTENER].fd = listener;
	fds[FORWARDER].fd = forwarder_fd;
	*why = "none of its nodes calls back: are they down, or does a firewall keep them from SrunPortRange here?";
	while (agent < 0 && clock_now() < deadline &&
	       poll(fds, ARRAY_SIZE(fds), milliseconds_until(deadline)) > 0) {
		for (size_t i = FIRST_CALLER; agent < 0 && i < ARRAY_SIZE(fds);
		     i++) {
			if (fds[i].revents &&
			    shows_token(fds[i].fd, status_request))
				agent = dup(fds[i].fd);
			if (fds[i].revents)
				fd_close(&fds[i].fd);
		}
		if (fds[LISTENER].revents) {
			int *place =
				&fds[FIRST_CALLER + next++ % CALLERS_MAX].fd;

			fd_close(place);
			*place = socket_accept(listener);
		}
		if (!fds[FORWARDER].revents)
			continue;
		fd_close(&fds[FORWARDER].fd);
		deadline = clock_now() + LAST_CALL_WAIT;
		if (!has_reached_any(forwarder)) {
			*why = "no agent of pmix_fab runs for it: it has another --mpi type, or is starting or ending";
			break;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fd_close(&fds[i].fd);
	return agent;
}

static struct blob *receive(int agent, usec_t patience)
{
	struct pollfd input = { .fd = agent, .events = POLLIN };
	struct writer all = { 0 };
	uint8_t piece[65536];
	ssize_t got = send(agent, "", 1, MSG_NOSIGNAL);

	while (got > 0 && all.len < REPORT_MAX) {
		got = poll(&input, 1, (int) (patience / 1000)) > 0 ?
			      read(agent, piece, sizeof(piece)) :
			      -1;
		put_raw(&all, piece, (size_t) MAX(got, 0));
	}
	if (!got && all.len)
		return blob_from_writer(&all);
	free(all.data);
	return NULL;
}

struct blob *status_fetch(const struct running_step *step, const char *config,
			  bool with_stacks, const char **why)
{
	struct status_request status_request = { .address.ss_family = AF_INET,
						 .with_stacks = with_stacks };
	int listener = open_port(config), forwarder_fd = -1, agent;
	struct blob *report;
	pid_t forwarder;

	*why = "no port of SrunPortRange is free here";
	if (listener < 0 || sodium_init() < 0)
		return NULL;
	address_set_port(&status_request.address, tcp_port(listener));
	randombytes_buf(status_request.token, sizeof(status_request.token));
	*why = "cannot run " FORWARD_PATH;
	if (!(forwarder = start_forwarder(step, config, &status_request,
					  &forwarder_fd))) {
		close(listener);
		return NULL;
	}
	agent = await_call(listener, forwarder, forwarder_fd, &status_request,
			   why);
	kill(forwarder, SIGKILL);
	waitpid(forwarder, NULL, 0);
	if (agent < 0)
		return NULL;
	*why = "its srun does not answer: is that host down or overloaded, or has the step just ended?";
	report = receive(agent, with_stacks ? STACKS_WAIT : REPORT_WAIT);
	close(agent);
	return report;
}
