/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/head_start.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/compat.h"
#include "plugins/mpi/pmix/process.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/process.h"
#include "util/text.h"

/* Counted one by one, so that a stopped srun uses up none. */
#define READY_SECONDS_MAX 10
#define EXIT_WAIT_MS 1000
/* What the dynamic loader exits with. */
#define EXIT_LOADER 127

/* A job's libraries are for its tasks. NULL if it has no such variables. */
static char **hide_loader_variables(void)
{
	char **env = env_array_copy((const char **) environ);
	bool any = false;

	for (char **variable = env; variable && *variable; variable++) {
		char *shown = *variable;

		if (!text_starts_with(shown, "LD_"))
			continue;
		*variable = xstrdup_printf(HIDDEN_VARIABLE_START "%s", shown);
		xfree(shown);
		any = true;
	}
	if (any)
		return env;
	env_array_free(env);
	return NULL;
}

/* Returns 0, -ETIMEDOUT, or -EPIPE if it has given up. */
static int await_ready(struct head_process *head)
{
	struct control message;

	for (int seconds = 0; seconds < READY_SECONDS_MAX; seconds++) {
		if (!wait_for_fd(head->control, POLLIN,
				 clock_now() + SECONDS(1)))
			continue;
		if (control_read(head->control, &message, NULL) ||
		    message.type != CONTROL_READY ||
		    message.text_len >= sizeof(head->address))
			return -EPIPE;
		memcpy(head->address, message.text, message.text_len + 1);
		return 0;
	}
	return -ETIMEDOUT;
}

static void take_last_words(int log, char error[HEAD_ERROR_BYTES])
{
	char text[4 * HEAD_ERROR_BYTES];
	ssize_t len = recv(log, text, sizeof(text) - 1, MSG_DONTWAIT);
	const char *line, *newline;

	text[len > 0 ? len : 0] = '\0';
	line = text_trim(text);
	if ((newline = strrchr(line, '\n')))
		line = newline + 1;
	if (text_starts_with(line, MESSAGE_PREFIX))
		(void) snprintf(error, HEAD_ERROR_BYTES, "%s",
				line + strlen(MESSAGE_PREFIX));
	else
		text_escape(
			error, HEAD_ERROR_BYTES,
			*line ? line :
				HEAD_PATH
				" died as it started: look for a crash in this host's logs");
}

/* Returns its wait status. */
static int reap(struct head_process *head)
{
	int status = 0;

	fd_close(&head->control);
	if (head->pid > 0) {
		kill(head->pid, SIGKILL);
		process_await(head->pid, EXIT_WAIT_MS);
		waitpid(head->pid, &status, WNOHANG);
	}
	head->pid = 0;
	return status;
}

void head_abandon(struct head_process *head)
{
	reap(head);
}

static bool try_start(struct head_process *head, const struct step *step,
		      char **env, char error[HEAD_ERROR_BYTES])
{
	struct process_plan plan = {
		.path = HEAD_PATH,
		.step = step,
		.env = env,
		.log_fd = -1,
		.control_fd = -1,
		.inherit_output = true,
		/* What a batch job is sent is for srun, which we end with. */
		.deaf = true,
	};
	int log = -1, result;

	head->pid =
		socket_pair(SOCK_SEQPACKET, &head->control, &plan.control_fd) &&
				socket_pair(SOCK_STREAM, &log, &plan.log_fd) ?
			process_start(&plan) :
			-errno;
	fd_close(&plan.control_fd);
	fd_close(&plan.log_fd);
	result = head->pid < 0 ? head->pid : await_ready(head);

	if (head->pid < 0)
		(void) snprintf(error, HEAD_ERROR_BYTES,
				"cannot run %s: %s; %s", HEAD_PATH,
				strerror(-result),
				result == -EMFILE ?
					"raise `ulimit -n`" :
				result == -EAGAIN ?
					"raise `ulimit -u`" :
					"install pmix_fab where srun runs too");
	else if (result == -ETIMEDOUT)
		(void) snprintf(
			error, HEAD_ERROR_BYTES,
			"%s did not start within %d s: is this host overloaded?",
			HEAD_PATH, READY_SECONDS_MAX);
	else if (result)
		take_last_words(log, error);
	fd_close(&log);
	return !result;
}

bool head_start(struct head_process *head, const struct step *step,
		char error[HEAD_ERROR_BYTES])
{
	char **clean_env = hide_loader_variables();
	bool started;

	*head = (struct head_process){ .control = -1 };
	started = try_start(head, step, clean_env ? clean_env : environ, error);
	/* A site may have our libraries only on its users' path. */
	if (!started && reap(head) == W_EXITCODE(EXIT_LOADER, 0) && clean_env &&
	    !(started = try_start(head, step, environ, error)))
		reap(head);
	env_array_free(clean_env);
	return started;
}
