/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-head: one for each srun, started by the plugin there. It brings the
 * step's agents together, and decides what needs one authority. If it cannot
 * get ready, it says why on stderr, and srun launches nothing.
 */
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "conf/names.h"
#include "head/head.h"
#include "head/placement.h"
#include "io/listen.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/identity.h"
#include "util/log.h"
#include "util/text.h"

/* Listeners, srun, strangers that are being heard out, and spawned steps. */
#define FDS_SPARE 32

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
	rlim_t needed = (rlim_t) step.node_count + FDS_SPARE;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max < needed)
		log_error(
			"%u nodes need %ju open files where srun runs, but the limit is %ju: raise `ulimit -Hn`",
			step.node_count, (uintmax_t) needed,
			(uintmax_t) limit.rlim_max);
	return limit.rlim_max >= needed;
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
			 plan ? plan->universe_size :
				placement_universe_size(&step));
	address.universe_size = job->universe_size;
	base = mem_check(event_base_new());
	head = head_create(base, &step, job, plan);
	return head;
}

static int open_port(uint16_t *port)
{
	int fd = tcp_listen(AF_UNSPEC, step.first_port, step.last_port);

	if (fd < 0)
		log_error("cannot listen on a TCP port where srun runs: %s%s",
			  strerror(-fd),
			  step.first_port ? "; widen SrunPortRange" : "");
	else
		*port = tcp_port(fd);
	return fd;
}

static bool listen_for_nodes(void)
{
	struct links_config config = {
		.self = LINK_HEAD,
		.node_count = step.node_count,
		.listener = open_port(&address.port),
		.silence_limit = step_silence_limit(&step),
		.nodes_yield = step.settings.number[SETTING_RECOVERY],
	};
	int report_listener =
		config.listener < 0 ? -1 : open_port(&address.report_port);
	uint8_t token[HEAD_TOKEN_DIGITS / 2];

	if (report_listener < 0)
		return false;
	randombytes_buf(config.key, sizeof(config.key));
	randombytes_buf(token, sizeof(token));
	sodium_bin2hex(address.key, sizeof(address.key), config.key,
		       sizeof(config.key));
	sodium_bin2hex(address.report_token, sizeof(address.report_token),
		       token, sizeof(token));
	head_listen(head, &config, report_listener, &address);
	return true;
}

int main(void)
{
	int error;

	log_configure(log_to_stderr, false);
	fds_close_from(HOOKS_FD);
	if (!step_load(&step, STEP_FD) || sodium_init() < 0) {
		log_error(
			"pmix-fab-head got no step that it can read: only the plugin of the same release runs it");
		return EXIT_FAILURE;
	}
	close(STEP_FD);

	/* The plugin has blocked all signals, and starts us as root if
	 * detached. */
	if (!raise_file_limit() ||
	    (step.detached && !identity_assume(step.uid, step.gid, step.groups,
					       step.group_count)) ||
	    !create_head() || !listen_for_nodes())
		_exit(EXIT_FAILURE);
	error = event_base_dispatch(base);
	head_destroy(head);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
