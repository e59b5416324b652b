/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-agent: one for each step and node, started by the plugin in
 * slurmstepd. It reads nothing from a rank or the network until it has become
 * the job's user. If it cannot start, the plugin takes its last line on stderr
 * to the head.
 */
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/about_build.h"
#include "agent/agent.h"
#include "agent/memory.h"
#include "agent/network.h"
#include "agent/privilege.h"
#include "agent/spool.h"
#include "conf/names.h"
#include "io/user_listener.h"
#include "proto/control.h"
#include "proto/pmi_port.h"
#include "tasks/shared_node.h"
#include "util/descriptor.h"
#include "util/identity.h"
#include "util/log.h"

static struct step step;
static struct topology topology;
static struct links_config links;
static struct worker *worker;
static struct agent_config config = { .step = &step,
				      .topology = &topology,
				      .share_listener = -1,
				      .pmi_listener = -1 };

/* A line is dropped rather than wait for a slurmstepd that is held up. */
static void log_to_stepd(enum log_level level, const char *line)
{
	static const char *const prefixes[] = {
		[LOG_LINE_ERROR] = AGENT_ERROR_PREFIX,
		[LOG_LINE_NOTE] = AGENT_NOTE_PREFIX,
		[LOG_LINE_DEBUG] = AGENT_DEBUG_PREFIX,
	};
	char text[AGENT_LINE_BYTES];
	int len = snprintf(text, sizeof(text), "%s%s\n", prefixes[level], line);

	send(STDERR_FILENO, text, MIN((size_t) len, sizeof(text)),
	     MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool become_user(void)
{
	return identity_assume(step.uid, step.gid, step.groups,
			       step.group_count);
}

static bool open_pmi_port(void)
{
	if (!step.settings.number[SETTING_PMI] ||
	    (config.pmi_listener =
		     pmi_port_listen_for_step(randombytes_random())) >= 0)
		return true;
	log_error(
		"the agent cannot listen on loopback for PMI: %s; set PMIxFabPMI=no to do without",
		strerror(-config.pmi_listener));
	return false;
}

static bool prepare_worker(struct fabric_config *fabric)
{
	if (!privilege_set_limits(&step) || !become_user() ||
	    !network_choose_address(&step, &fabric->source))
		return false;
	address_set_port(&fabric->source, 0);
	return true;
}

/* The worker has only buffers of a fixed size, so this is for the agent alone.
 */
static bool set_own_limits(void)
{
	uint32_t *limit = &step.settings.number[SETTING_MEMORY_LIMIT];

	if (step.job_memory && step.job_memory < *limit)
		*limit = MIN(*limit,
			     step.job_memory +
				     setting_table[SETTING_MEMORY_LIMIT].least);
	memory_charge_job_when_large(CONTROL_FD);
	return privilege_set_limits(&step);
}

static bool start_as_root(void)
{
	if (!privilege_detach())
		return false;
	if (step.stepd_count > 1 &&
	    (config.share_listener = share_elect(&step)) < 0)
		return false;
	if (!share_greet(CONTROL_FD, getpid()))
		return false;
	/* First, as libfabric takes longer to open than all the rest. */
	worker = network_start_worker(&step, prepare_worker);
	if ((config.spool_lock = spool_create(&step)) < 0)
		return false;
	config.status_listener = spool_listen_for_status(&step);
	return topology_fetch(&topology, step.node_names[step.node]) &&
	       open_pmi_port() && set_own_limits();
}

static bool describe_job(void)
{
	struct head_address head = { 0 };

	if (*step.spawn_text &&
	    !(config.plan = spawn_plan_from_text(step.spawn_text))) {
		log_error(
			SPAWN_VARIABLE
			" is not valid: it is for pmix_fab's own use, so unset it");
		return false;
	}
	if (head_address_parse(&head, step.head_text)) {
		if (!network_configure(&links, &step, &head))
			return false;
		links.worker = worker;
		config.links = &links;
	}
	config.job = job_create(&step, config.plan,
				step.allocated_count && !config.plan ?
					step_slot_count(&step) :
					head.universe_size);
	return true;
}

static bool open_pmix_port(void)
{
	if ((config.pmix_listener = user_listener_open()) >= 0)
		return true;
	log_error("the agent cannot listen on loopback for PMIx: %s",
		  strerror(-config.pmix_listener));
	return false;
}

static bool start_as_user(void)
{
	return describe_job() && spool_create_client_dir(&step) &&
	       open_pmix_port();
}

int main(int argc, char **argv)
{
	struct event_base *base;

	if (argc > 1 && !strcmp(argv[1], ABOUT_OPTION))
		return about_print();
	config.started_at = clock_now();
	fds_close_from(FIRST_FREE_FD);
	if (!step_load(&step, STEP_FD) || sodium_init() < 0) {
		(void) fprintf(
			stderr,
			"pmix-fab-agent got no step that it can read: only the plugin runs it, and after an upgrade slurmd must be restarted\n");
		return EXIT_FAILURE;
	}
	close(STEP_FD);
	log_configure(log_to_stepd, step.settings.number[SETTING_DEBUG]);
	/* OpenPMIx prints there too, and must not wait for slurmstepd. */
	evutil_make_socket_nonblocking(STDERR_FILENO);
	(void) signal(SIGPIPE, SIG_IGN);
	(void) signal(SIGXFSZ, SIG_IGN);
	memory_tune();

	if (argc > 1 && !strcmp(argv[1], RECLAIM_OPTION)) {
		if (become_user())
			spool_clean(step.server_dir, step.client_dir);
		_exit(EXIT_SUCCESS);
	}
	if (!start_as_root() || !become_user() || !start_as_user())
		_exit(EXIT_FAILURE);
	base = mem_check(event_base_new());
	agent_start(base, &config);
	event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY);
	_exit(EXIT_FAILURE);
}
