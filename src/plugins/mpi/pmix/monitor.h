/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A thread in slurmstepd that looks after the agent: it logs what the agent
 * says, tells it how tasks ended, and reports its failure to the head.
 */
#ifndef PMIX_FAB_PLUGIN_MONITOR_H
#define PMIX_FAB_PLUGIN_MONITOR_H

#include "job/step.h"
#include "plugins/mpi/pmix/compat.h"

struct monitor;

/* Our ends of the agent's sockets; the monitor takes them over. */
struct monitor_fds {
	int control, log;
	/* A copy of the agent's end, to answer tasks if it fails. */
	int hooks;
};

/*
 * `record` and `step` must outlive the monitor. Returns NULL, with errno set,
 * if there are no resources for one.
 */
struct monitor *monitor_start(const stepd_step_rec_t *record,
			      const struct step *step, struct monitor_fds fds);

/*
 * Let the agent finish, for a bounded time, and then kill it. Returns whether
 * it cleaned up after itself.
 */
bool monitor_finish(struct monitor *monitor);

#endif
