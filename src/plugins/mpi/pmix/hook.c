/* SPDX-License-Identifier: GPL-2.0-or-later */
/* This is a short-lived copy of slurmstepd, so exec or exit frees all. */
#include "plugins/mpi/pmix/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/compat.h"
#include "plugins/mpi/pmix/process.h"
#include "proto/hook.h"
#include "util/descriptor.h"
#include "util/macros.h"

/* However short the step's timeout is, a large job takes time to register. */
#define ANSWER_WAIT_SECONDS_MIN 60

struct hook {
	const struct step *step;
	uint32_t rank;
	uint32_t seconds_left;
	/* Our ends of HOOK_FD_STREAM and HOOK_FD_EXEC. */
	int stream, exec_report;
	char **env;
};

/* Returning an error would have Slurm add a line of its own for each task. */
static _Noreturn void give_up(const struct hook *hook, const char *what,
			      int error)
{
	const struct step *step = hook->step;

	if (*what)
		dprintf(STDERR_FILENO, MESSAGE_PREFIX "%s: %s%s%s\n",
			step->node_names ? step->node_names[step->node] :
					   "node",
			what, error ? ": " : "", error ? strerror(error) : "");
	_exit(EXIT_FAILURE);
}

static void open_pair(const struct hook *hook, int type, int *ours, int *theirs)
{
	if (!socket_pair(type, ours, theirs))
		give_up(hook, "a task cannot open a socket", errno);
}

/* A second at a time, so that a suspension does not use the time up. */
static void await(struct hook *hook, int fd, short events)
{
	while (!wait_for_fd(fd, events, clock_now() + SECONDS(1)))
		if (!--hook->seconds_left)
			give_up(hook,
				"the agent does not answer: is it stopped, or the node overloaded?",
				0);
}

/*
 * Slurm names the service only to a task. It ends with its component, which an
 * agent that several share would outlive.
 */
static void name_service(const struct hook *hook, struct hook_request *request)
{
	static const char *const names[] = { SLINGSHOT_VARIABLES };
	char *list = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (getenvp(hook->env, names[i]))
			xstrfmtcat(list, "%s=%s;", names[i],
				   getenvp(hook->env, names[i]));
	if (list && hook->step->stepd_count == 1 &&
	    strlen(list) < sizeof(request->service))
		memcpy(request->service, list, strlen(list) + 1);
	xfree(list);
}

static void send_request(struct hook *hook, int hooks_fd)
{
	struct hook_request request = { .rank = hook->rank };
	bool spawned = hook->step->spawn_text;
	int fds[HOOK_FD_COUNT] = {
		[HOOK_FD_STDERR] = STDERR_FILENO, [HOOK_FD_EXEC] = -1
	};
	ssize_t sent;

	name_service(hook, &request);
	/* Slurm has bound the task by now. On failure the set stays empty. */
	sched_getaffinity(0, sizeof(request.cpus), (cpu_set_t *) request.cpus);
	open_pair(hook, SOCK_STREAM, &hook->stream, &fds[HOOK_FD_STREAM]);
	if (spawned)
		open_pair(hook, SOCK_SEQPACKET, &hook->exec_report,
			  &fds[HOOK_FD_EXEC]);

	while ((sent = datagram_send(hooks_fd, &request, sizeof(request), fds,
				     spawned ? HOOK_FD_COUNT : HOOK_FD_EXEC,
				     MSG_DONTWAIT)) == -EAGAIN)
		await(hook, hooks_fd, POLLOUT);
	if (sent < 0)
		give_up(hook, "a task cannot reach the agent", (int) -sent);
	fd_close(&fds[HOOK_FD_STREAM]);
	fd_close(&fds[HOOK_FD_EXEC]);
}

/* False if the agent closed the stream instead. */
static bool receive_answer(struct hook *hook, struct hook_answer *answer)
{
	static uint8_t bytes[HOOK_ANSWER_MAX];
	size_t used = 0;

	for (;;) {
		ssize_t got;

		await(hook, hook->stream, POLLIN);
		got = read(hook->stream, bytes + used, sizeof(bytes) - used);
		if (got <= 0)
			return false;
		used += (size_t) got;
		if (record_decode(reader_of(bytes, used), TYPE_OF(hook_answer),
				  answer, NO_BOUNDS))
			return true;
	}
}

static void set_variables(struct reader in, char ***env)
{
	while (in.left && !in.failed) {
		struct hook_variable variable;
		char *name, *value;

		get_record(&in, TYPE_OF(hook_variable), &variable, NO_BOUNDS);
		value = xstrdup(variable.text);
		name = strsep(&value, "=");
		if (name && variable.mode == HOOK_UNSET)
			unsetenvp(*env, name);
		else if (value &&
			 (variable.mode == HOOK_SET || !getenvp(*env, name)))
			env_array_overwrite(env, name, value);
		xfree(name);
	}
}

/*
 * The other ways compare the uid that a rank sees, which a container maps. But
 * a job that names its own ways keeps the server's whole list to choose from.
 */
static void prefer_no_credential(char ***env)
{
	if (!xstrcmp(getenvp(*env, "PMIX_MCA_psec"), CLIENT_SECURITY_MODULES))
		env_array_overwrite(env, "PMIX_SECURITY_MODE", "none");
}

/* A SPANK plugin may yet move the task into an image that lacks our files. */
static void prepare_exec(const struct hook *hook, char **argv, char ***env)
{
	int program = open(EXEC_PATH, O_PATH | O_CLOEXEC);

	if (program < 0)
		give_up(hook, "cannot open " EXEC_PATH, errno);
	argv[0] = xstrdup_printf("/proc/self/fd/%d", program);
	fcntl(hook->exec_report, F_SETFD, 0);
	env_array_overwrite_fmt(env, EXEC_FD_VARIABLE, "%d", hook->exec_report);
}

void hook_run(const struct step *step, int hooks_fd, uint32_t rank, char **argv,
	      char ***env)
{
	struct hook hook = {
		.step = step,
		.rank = rank,
		.env = *env,
		.seconds_left = MAX(step->settings.number[SETTING_TIMEOUT],
				    ANSWER_WAIT_SECONDS_MIN),
	};
	struct hook_answer answer;
	const char *store;

	send_request(&hook, hooks_fd);
	/* If the agent died with the request, the monitor answers the next. */
	if (!receive_answer(&hook, &answer)) {
		send_request(&hook, hooks_fd);
		if (!receive_answer(&hook, &answer))
			give_up(&hook, "the agent turned a task away", 0);
	}
	if (!answer.may_run)
		give_up(&hook, answer.refusal, 0);
	set_variables(reader_of(answer.variables, answer.variables_len), env);
	prefer_no_credential(env);

	/* With job_container/tmpfs, it has its own /tmp and /dev/shm. */
	mkdir(step->client_dir, S_IRWXU);
	if ((store = getenvp(*env, STORE_VARIABLE)) && access(store, F_OK))
		unsetenvp(*env, STORE_VARIABLE);

	if (step->spawn_text)
		prepare_exec(&hook, argv, env);
}
