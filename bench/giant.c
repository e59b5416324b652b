/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * giant_job NODES RANKS-PER-NODE PROGRAM...: stands in for slurmstepd. It gives
 * the installed agent a job of that size, and runs PROGRAM as its first rank.
 * Once that has initialised and exited, it prints what the agent has spent. It
 * needs root.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "conf/names.h"
#include "job/step.h"
#include "proto/control.h"
#include "proto/hook.h"
#include "util/descriptor.h"
#include "util/file.h"
#include "util/mem.h"

#define WAIT_MS 60000

static _Noreturn void die(const char *what)
{
	(void) fprintf(stderr, "giant_job: %s\n", what);
	exit(EXIT_FAILURE);
}

static void describe(struct step *step, uint32_t node_count, uint32_t per_node)
{
	char *base = mkdtemp(mem_strdup(P_tmpdir "/giant.XXXXXX"));

	if (!base)
		die("cannot make a directory");
	*step = (struct step){
		.job_id = (uint32_t) getpid(),
		.node_count = node_count,
		.rank_count = node_count * per_node,
		.node_names = mem_alloc(node_count, sizeof(char *)),
		.rank_node = mem_alloc((size_t) node_count * per_node,
				       sizeof(uint32_t)),
		.stepd_count = 1,
		.tmp_base = base,
		.server_dir = mem_printf("%s/server", base),
		.status_socket = mem_printf("%s/server/status", base),
		.client_dir = mem_printf("%s/giant.%d", base, getpid()),
	};
	for (uint32_t i = 0; i < node_count; i++)
		step->node_names[i] = mem_printf("node%05u", i);
	for (uint32_t rank = 0; rank < step->rank_count; rank++)
		step->rank_node[rank] = rank / per_node;
	for (size_t id = 0; id < SETTING_COUNT; id++) {
		static struct setting_value value;
		char error[SETTING_ERROR_BYTES];

		setting_parse(id, "", NULL, &value, error);
		step->settings.number[id] = value.number;
	}
}

/* Sets our ends of the descriptors that the agent expects. */
static void start_agent(const struct step *step, int ours[FIRST_FREE_FD])
{
	int theirs[FIRST_FREE_FD];
	struct writer out = { 0 };

	for (int fd = STEP_FD; fd < FIRST_FREE_FD; fd++) {
		if (!socket_pair(fd == STEP_FD ? SOCK_STREAM : SOCK_SEQPACKET,
				 &ours[fd], &theirs[fd]))
			die("cannot open a socket");
	}
	if (!fork()) {
		/* Each is above the number that it is to get. */
		for (int fd = STEP_FD; fd < FIRST_FREE_FD; fd++)
			dup2(theirs[fd], fd);
		execle(AGENT_PATH, AGENT_PATH, (char *) NULL,
		       (char *[]){ NULL });
		die("cannot run " AGENT_PATH);
	}
	for (int fd = STEP_FD; fd < FIRST_FREE_FD; fd++)
		close(theirs[fd]);
	step_encode(step, &out);
	if (write(ours[STEP_FD], out.data, out.len) != (ssize_t) out.len)
		die("the agent does not take the step");
	close(ours[STEP_FD]);
	free(out.data);
}

static void await(int fd)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, WAIT_MS) <
	    1)
		die("the agent does not answer");
}

static _Noreturn void become_rank(int hooks, char **command)
{
	static uint8_t answer[HOOK_ANSWER_MAX];
	struct hook_request request = { 0 };
	int fds[] = { -1, STDERR_FILENO }, stream = -1;
	struct hook_answer decoded;
	struct reader in;
	ssize_t len;

	if (!socket_pair(SOCK_STREAM, &stream, &fds[HOOK_FD_STREAM]) ||
	    datagram_send(hooks, &request, sizeof(request), fds,
			  ARRAY_SIZE(fds), 0) < 0)
		die("cannot reach the agent");
	await(stream);
	len = read(stream, answer, sizeof(answer));
	if (len < 0 ||
	    !record_decode(reader_of(answer, (size_t) len),
			   TYPE_OF(hook_answer), &decoded, NO_BOUNDS))
		die("the agent's answer cannot be read");
	in = reader_of(decoded.variables, decoded.variables_len);
	while (in.left && !in.failed) {
		struct hook_variable variable;

		get_record(&in, TYPE_OF(hook_variable), &variable, NO_BOUNDS);
		if (variable.mode == HOOK_UNSET)
			unsetenv(variable.text);
		else
			putenv((char *) variable.text);
	}
	execvp(command[0], command);
	die("cannot run the program");
}

/* The number after `name` in a file of /proc. */
static unsigned long figure(const char *directory, const char *file,
			    const char *name)
{
	char *path = mem_printf("%s/%s", directory, file), text[4096];
	const char *found = file_read_start(path, text, sizeof(text)) ?
				    strstr(text, name) :
				    NULL;

	if (!found)
		die("/proc does not tell of the agent");
	free(path);
	return strtoul(found + strlen(name), NULL, 10);
}

static void report(const struct step *step, pid_t agent)
{
	char *directory;
	struct timespec cpu = { 0 };
	clockid_t clock;

	if (clock_getcpuclockid(agent, &clock) || clock_gettime(clock, &cpu))
		die("the agent has gone");
	directory = mem_printf("/proc/%d", agent);
	printf("%u ranks on %u nodes: the agent took %ld ms of CPU and at most %lu MiB, with %lu MiB that its ranks share\n",
	       step->rank_count, step->node_count,
	       cpu.tv_sec * 1000 + cpu.tv_nsec / 1000000,
	       figure(directory, "status", "VmHWM:") >> 10,
	       figure(directory, "status", "RssShmem:") >> 10);
	free(directory);
}

int main(int argc, char **argv)
{
	unsigned long nodes = argc > 3 ? strtoul(argv[1], NULL, 10) : 0;
	unsigned long per_node = argc > 3 ? strtoul(argv[2], NULL, 10) : 0;
	int fds[FIRST_FREE_FD], status = -1;
	static struct step step;
	struct control message;
	pid_t rank;

	if (!nodes || per_node < 2 || nodes > STEP_RANKS_MAX / per_node)
		die("usage: giant_job NODES RANKS-PER-NODE PROGRAM...");
	describe(&step, (uint32_t) nodes, (uint32_t) per_node);
	start_agent(&step, fds);
	await(fds[CONTROL_FD]);
	if (control_read(fds[CONTROL_FD], &message, NULL))
		die("the agent does not start");
	/* A rank waits for its siblings, of which there is none but in name. */
	for (uint32_t other = 1; other < per_node; other++) {
		poll(&(struct pollfd){ .fd = fds[CONTROL_FD],
				       .events = POLLOUT },
		     1, WAIT_MS);
		control_say(fds[CONTROL_FD], CONTROL_EXITED, other, 0);
	}
	if (!(rank = fork()))
		become_rank(fds[HOOKS_FD], argv + 3);
	waitpid(rank, &status, 0);
	report(&step, message.value);

	/* The agent hangs up as it exits. */
	control_say(fds[CONTROL_FD], CONTROL_FINISH, 0, 0);
	do
		await(fds[CONTROL_FD]);
	while (!control_read(fds[CONTROL_FD], &message, NULL));
	rmdir(step.tmp_base);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
