/* SPDX-License-Identifier: GPL-2.0-or-later */
/* This is a short-lived copy of slurmstepd, so exec or exit frees all. */
#include "plugins/mpi/pmix/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/compat.h"
#include "plugins/mpi/pmix/process.h"
#include "proto/hook.h"
#include "util/descriptor.h"
#include "util/elf_imports.h"
#include "util/macros.h"

/* slurmstepd gives up on an agent that does not start, and answers before this.
 */
#define ANSWER_WAIT_SECONDS 90

struct hook {
	const struct step *step;
	uint32_t rank;
	uint32_t seconds_left;
	/* Our ends of HOOK_FD_STREAM and HOOK_FD_EXEC. */
	int stream, exec_report;
	char **env;
};

/*
 * Without these, an MPI library would take each task for a job of one rank. A
 * namespace without a rank fails PMIx_Init, and nobody listens on port 0.
 */
static void make_init_fail(char ***env, uint32_t rank)
{
	static const char *const stale[] = { "PMIX_RANK", "PMI_FD", "PMI_RANK",
					     "PMI_SIZE" };

	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		unsetenvp(*env, stale[i]);
	env_array_overwrite(env, "PMIX_NAMESPACE", "slurm.pmix.unserved");
	env_array_overwrite(env, "PMI_PORT", "127.0.0.1:0");
	env_array_overwrite_fmt(env, "PMI_ID", "%u", rank);
}

void hook_run_unserved(const struct hook_task *task, const char *why)
{
	const struct step *step = task->step;

	if (why && *why)
		dprintf(STDERR_FILENO,
			MESSAGE_PREFIX "warning: %s: %s" UNSERVED_NODE_TEXT
				       "\n",
			step->node_names ? step->node_names[step->node] :
					   "node",
			why);
	/* A spawned task cannot even learn what to run. */
	if (step->spawn_text)
		_exit(EXIT_FAILURE);
	make_init_fail(task->env, task->rank);
}

/* A second at a time, so that a suspension does not use the time up. */
static bool await(struct hook *hook, int fd, short events)
{
	while (hook->seconds_left &&
	       !wait_for_fd(fd, events, clock_now() + SECONDS(1)))
		hook->seconds_left--;
	return hook->seconds_left;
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

/* False if no answer will come. */
static bool send_request(struct hook *hook, int hooks_fd)
{
	struct hook_request request = { .rank = hook->rank };
	bool spawned = hook->step->spawn_text;
	int fds[HOOK_FD_COUNT] = { [HOOK_FD_STREAM] = -1,
				   [HOOK_FD_STDERR] = STDERR_FILENO,
				   [HOOK_FD_EXEC] = -1 };
	size_t fd_count = spawned ? HOOK_FD_COUNT : HOOK_FD_EXEC;
	ssize_t sent;

	name_service(hook, &request);
	/* Slurm has bound the task by now. On failure the set stays empty. */
	sched_getaffinity(0, sizeof(request.cpus), (cpu_set_t *) request.cpus);
	if (!socket_pair(SOCK_STREAM, &hook->stream, &fds[HOOK_FD_STREAM]) ||
	    (spawned && !socket_pair(SOCK_SEQPACKET, &hook->exec_report,
				     &fds[HOOK_FD_EXEC]))) {
		request.error = errno;
		fd_count = 0;
	}
	do
		sent = datagram_send(hooks_fd, &request, sizeof(request), fds,
				     fd_count, MSG_DONTWAIT);
	while (sent == -EAGAIN && await(hook, hooks_fd, POLLOUT));
	fd_close(&fds[HOOK_FD_STREAM]);
	fd_close(&fds[HOOK_FD_EXEC]);
	return sent >= 0 && !request.error;
}

/* False if the agent closed the stream instead, or stayed silent. */
static bool receive_answer(struct hook *hook, struct hook_answer *answer)
{
	static uint8_t bytes[HOOK_ANSWER_MAX];
	size_t used = 0;

	while (await(hook, hook->stream, POLLIN)) {
		ssize_t got =
			read(hook->stream, bytes + used, sizeof(bytes) - used);

		if (got <= 0)
			break;
		used += (size_t) got;
		if (record_decode(reader_of(bytes, used), TYPE_OF(hook_answer),
				  answer, NO_BOUNDS))
			return true;
	}
	return false;
}

/* Notes it, so that it is not taken for the user's own in a later step. */
static void set_for_step(char ***env, const char *name, const char *value)
{
	const char *earlier = getenvp(*env, GIVEN_VARIABLE);
	char *given;

	if (!value || getenvp(*env, name))
		return;
	given = xstrdup_printf("%s%s=%s;", earlier ? earlier : "", name, value);
	env_array_overwrite(env, name, value);
	env_array_overwrite(env, GIVEN_VARIABLE, given);
	xfree(given);
}

static void forget_those_of_outer_step(char **env)
{
	char *given = xstrdup(getenvp(env, GIVEN_VARIABLE)), *rest = given,
	     *value;

	unsetenvp(env, GIVEN_VARIABLE);
	while ((value = strsep(&rest, ";"))) {
		const char *name = strsep(&value, "=");

		if (value && !xstrcmp(getenvp(env, name), value))
			unsetenvp(env, name);
	}
	xfree(given);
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
		else if (variable.mode == HOOK_SET_FOR_STEP)
			set_for_step(env, name, value);
		else if (value && variable.mode == HOOK_COPY_FOR_STEP)
			set_for_step(env, name, getenvp(*env, value));
		else if (value &&
			 (variable.mode == HOOK_SET || !getenvp(*env, name)))
			env_array_overwrite(env, name, value);
		xfree(name);
	}
}

/*
 * The other ways compare the uid that a rank sees, which a container maps. A
 * job that names its own ways may take any, as the agent asks the kernel
 * instead.
 */
static void choose_credential(char ***env)
{
	if (!xstrcmp(getenvp(*env, "PMIX_MCA_psec"), CLIENT_SECURITY_MODULES))
		env_array_overwrite(env, "PMIX_SECURITY_MODE", "none");
	else
		unsetenvp(*env, "PMIX_SECURITY_MODE");
}

static bool asks_libpmi2_for_rank(const char *program, const char *search_path)
{
	char path[PATH_MAX];

	while (!strchr(program, '/') && search_path && *search_path) {
		size_t len = strcspn(search_path, ":");

		(void) snprintf(path, sizeof(path), "%.*s%s%s", (int) len,
				search_path, len ? "/" : "", program);
		if (!access(path, X_OK))
			return elf_imports(path, PMI2_LIBRARY,
					   PMI2_RANK_FUNCTION);
		search_path += len + (search_path[len] != '\0');
	}
	return elf_imports(program, PMI2_LIBRARY, PMI2_RANK_FUNCTION);
}

/* Frameworks take PMI_RANK for a sign of MPI, so only such a program gets it.
 */
static void name_rank_for_libpmi2(const struct hook_task *task)
{
	if (!getenvp(*task->env, "PMI_ID") || !task->argv || !task->argv[0] ||
	    !asks_libpmi2_for_rank(task->argv[0], getenvp(*task->env, "PATH")))
		return;
	env_array_overwrite(task->env, "PMI_RANK",
			    getenvp(*task->env, "PMI_ID"));
	unsetenvp(*task->env, "PMI_ID");
}

/* A SPANK plugin may yet move the task into an image that lacks our files. */
static void prepare_exec(const struct hook_task *task, int exec_report)
{
	int program = open(EXEC_PATH, O_PATH | O_CLOEXEC);

	if (program < 0)
		hook_run_unserved(task, "cannot open " EXEC_PATH);
	task->argv[0] = xstrdup_printf("/proc/self/fd/%d", program);
	fcntl(exec_report, F_SETFD, 0);
	env_array_overwrite_fmt(task->env, EXEC_FD_VARIABLE, "%d", exec_report);
}

/* If the agent dies with the first request, slurmstepd answers the second. */
static bool ask(struct hook *hook, int hooks_fd, struct hook_answer *answer)
{
	for (int tries = 0;
	     tries < 2 && hook->seconds_left && send_request(hook, hooks_fd);
	     tries++)
		if (receive_answer(hook, answer))
			return true;
	return false;
}

void hook_run(const struct hook_task *task, int hooks_fd)
{
	const struct step *step = task->step;
	char ***env = task->env;
	struct hook hook = {
		.step = step,
		.rank = task->rank,
		.env = *env,
		.seconds_left = ANSWER_WAIT_SECONDS,
	};
	struct hook_answer answer;
	const char *store;

	if (!ask(&hook, hooks_fd, &answer)) {
		hook_run_unserved(
			task,
			task->is_first && !hook.seconds_left ?
				"the agent does not answer: is it stopped, or the node overloaded?" :
				NULL);
		return;
	}
	if (!answer.is_served) {
		hook_run_unserved(task, answer.refusal);
		return;
	}
	forget_those_of_outer_step(*env);
	set_variables(reader_of(answer.variables, answer.variables_len), env);
	choose_credential(env);

	/* With job_container/tmpfs, it has its own /tmp and /dev/shm. */
	mkdir(step->client_dir, S_IRWXU);
	if ((store = getenvp(*env, STORE_VARIABLE)) && access(store, F_OK))
		unsetenvp(*env, STORE_VARIABLE);

	if (step->spawn_text)
		prepare_exec(task, hook.exec_report);
	else
		name_rank_for_libpmi2(task);
}
