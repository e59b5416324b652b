/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-exec: what srun runs for each rank of a spawned step. It gets an
 * exec_order from the agent and becomes that application. First it hands the
 * agent a pipe, which the exec closes, or on which it says why it cannot.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "conf/names.h"
#include "job/spawn_plan.h"
#include "util/descriptor.h"

#define EXIT_CANNOT_RUN 127

static int agent = -1, report = -1;

static void open_report(void)
{
	int ends[2];

	if (report >= 0)
		return;
	if (pipe2(ends, O_CLOEXEC) ||
	    datagram_send(agent, "", 1, ends, 1, 0) < 0)
		_exit(EXIT_CANNOT_RUN);
	report = ends[1];
}

static _Noreturn void give_up(const char *action, const char *object)
{
	const char *why = strerror(errno);

	open_report();
	dprintf(report, "cannot %s %s: %s", action, object, why);
	_exit(EXIT_CANNOT_RUN);
}

static bool apply(const struct spawn_variable *variable)
{
	const char *old = getenv(variable->name), *value = variable->value;
	bool first = variable->edit == EDIT_PREPEND;
	char *joined;

	if (variable->edit == EDIT_UNSET)
		return !unsetenv(variable->name);
	if (variable->edit < EDIT_PREPEND || !old || !*old)
		return !setenv(variable->name, value,
			       variable->edit != EDIT_SET_IF_UNSET);
	return asprintf(&joined, "%s=%s%c%s", variable->name,
			first ? value : old, variable->separator,
			first ? old : value) >= 0 &&
	       !putenv(joined);
}

/* Tries the program in each of a list of directories; returns if none runs. */
static void run_from(const char *directories, const struct spawn_app *app)
{
	while (directories && !strchr(app->program, '/')) {
		const char *end = strchrnul(directories, ':');
		char *path;

		if (asprintf(&path, "%.*s%s%s", (int) (end - directories),
			     directories, end > directories ? "/" : "",
			     app->program) < 0)
			return;
		execv(path, (char *const *) app->argv);
		free(path);
		directories = *end ? end + 1 : NULL;
	}
}

static _Noreturn void run(const struct spawn_app *app)
{
	int error;

	for (uint32_t i = 0; i < app->env_count; i++)
		if (!apply(&app->env[i]))
			give_up("set the variable", app->env[i].name);
	if (*app->cwd && (chdir(app->cwd) || setenv("PWD", app->cwd, true)))
		give_up("change to the directory", app->cwd);
	run_from(app->path, app);
	execvp(app->program, (char *const *) app->argv);
	/* As srun and mpirun do. */
	error = errno;
	run_from(".", app);
	errno = error;
	give_up("run", app->program);
}

/* We run again under it, so that the rest happens inside the container. */
static _Noreturn void run_prefix(const struct exec_order *order)
{
	const char **argv = calloc(order->prefix_count + 3, sizeof(*argv));
	int self = open("/proc/self/exe", O_RDONLY);
	char path[sizeof("/proc/self/fd/2147483647")];

	if (argv && self >= 0) {
		(void) snprintf(path, sizeof(path), "/proc/self/fd/%d", self);
		memcpy(argv, order->prefix,
		       order->prefix_count * sizeof(*argv));
		argv[order->prefix_count] = path;
		argv[order->prefix_count + 1] = strrchr(path, '/') + 1;
		execvp(argv[0], (char *const *) argv);
	}
	give_up("run", order->prefix[0]);
}

/* Under the prefix, the argument is the descriptor of this program. */
int main(int argc, char **argv)
{
	static char bytes[SPAWN_PLAN_MAX];
	const char *number = getenv(EXEC_FD_VARIABLE);
	struct exec_order order;
	ssize_t len;

	agent = number ? (int) strtol(number, NULL, 10) : -1;
	len = recv(agent, bytes, sizeof(bytes), MSG_PEEK | MSG_DONTWAIT);
	if (len <= 0 ||
	    !record_decode(reader_of(bytes, (size_t) len), TYPE_OF(exec_order),
			   &order, NO_BOUNDS)) {
		dprintf(STDERR_FILENO, MESSAGE_PREFIX
			"pmix-fab-exec has lost its agent: it is only for steps that a rank spawns, and a prefix must pass descriptors and variables on\n");
		_exit(EXIT_CANNOT_RUN);
	}
	if (order.prefix_count && argc < 2)
		run_prefix(&order);
	if (argc > 1)
		close((int) strtol(argv[1], NULL, 10));
	open_report();
	close(agent);
	unsetenv(EXEC_FD_VARIABLE);
	run(&order.app);
}
