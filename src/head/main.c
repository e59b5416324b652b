/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-head: one for each srun, started by the plugin there. It brings the
 * step's agents together, and decides what needs one authority. If it cannot
 * get ready, it says why on stderr, and srun launches the tasks without us.
 */
#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "conf/names.h"
#include "head/head.h"
#include "io/listen.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/text.h"

/* Listeners, srun, strangers that are being heard out, and spawned steps. */
#define FDS_SPARE 16
/* For each so many nodes, srun opens a port for messages and one for output. */
#define NODES_PER_SRUN_PORT 48

static struct step step;
static struct head_address address;
static struct spawn_plan *plan;
static struct event_base *base;
static struct head *head;

static void log_to_stderr(enum log_level level, const char *line)
{
	char shown[2048];

	text_escape(shown, sizeof(shown), line);
	dprintf(STDERR_FILENO, MESSAGE_PREFIX "%s\n", shown);
}

static bool raise_file_limit(void)
{
	rlim_t early_exits = (rlim_t) step.node_count + FDS_SPARE;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max < early_exits)
		log_error(
			"%u nodes need %ju open files where srun runs, but the limit is %ju: raise `ulimit -Hn`",
			step.node_count, (uintmax_t) early_exits,
			(uintmax_t) limit.rlim_max);
	return limit.rlim_max >= early_exits;
}

static bool create_head(void)
{
	const char *text = getenv(SPAWN_VARIABLE);
	struct job *job;

	if (text && !(plan = spawn_plan_from_text(text))) {
		log_error(
			SPAWN_VARIABLE
			" is not valid: it is for pmix_fab's own use, so unset it");
		return false;
	}
	job = job_create(&step, plan,
			 plan ? plan->universe_size : step_slot_count(&step));
	address.universe_size = job->universe_size;
	base = mem_check(event_base_new());
	head = head_create(base, &step, job, plan);
	return head;
}

/* srun opens its own after ours, and fails if there are none. */
static int open_port(void)
{
	uint32_t srun_ports = 2 * ((step.node_count - 1) / NODES_PER_SRUN_PORT +
				   step.component_count);
	int fd = tcp_listen(AF_UNSPEC, step.first_port, step.last_port);

	if (fd >= 0 && step.first_port &&
	    !tcp_ports_are_free(step.first_port, step.last_port, srun_ports)) {
		close(fd);
		fd = -EADDRINUSE;
	}
	if (fd < 0)
		log_error("cannot listen on a TCP port where srun runs: %s%s",
			  strerror(-fd),
			  step.first_port ? "; widen SrunPortRange" : "");
	return fd;
}

static bool listen_for_nodes(void)
{
	struct links_config config = {
		.self = LINK_HEAD,
		.node_count = step.node_count,
		.listener = open_port(),
		.silence_limit = step_silence_limit(&step),
		.nodes_yield = step.settings.number[SETTING_RECOVERY],
	};
	uint8_t token[HEAD_TOKEN_DIGITS / 2];

	if (config.listener < 0)
		return false;
	address.port = tcp_port(config.listener);
	randombytes_buf(config.key, sizeof(config.key));
	randombytes_buf(token, sizeof(token));
	sodium_bin2hex(address.key, sizeof(address.key), config.key,
		       sizeof(config.key));
	sodium_bin2hex(address.report_token, sizeof(address.report_token),
		       token, sizeof(token));
	dup2(SRUN_STDERR_FD, STDERR_FILENO);
	close(SRUN_STDERR_FD);
	head_listen(head, &config, &address);
	return true;
}

/* They were kept from our loader, but spawned steps must have them. */
static void restore_hidden_variables(void)
{
	for (char **variable = environ; *variable; variable++)
		if (text_starts_with(*variable, HIDDEN_VARIABLE_START))
			*variable += strlen(HIDDEN_VARIABLE_START);
}

int main(void)
{
	int error;

	log_configure(log_to_stderr, false);
	fds_close_from(FIRST_FREE_FD);
	restore_hidden_variables();
	if (!step_load(&step, STEP_FD) || sodium_init() < 0) {
		log_error(
			"pmix-fab-head got no step that it can read: only the plugin of the same release runs it");
		return EXIT_FAILURE;
	}
	close(STEP_FD);

	if (!raise_file_limit() || !create_head() || !listen_for_nodes())
		_exit(EXIT_FAILURE);
	error = event_base_dispatch(base);
	head_destroy(head);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
