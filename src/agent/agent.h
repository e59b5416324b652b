/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent at work: its parts wired up, and what follows from each event. */
#ifndef PMIX_FAB_AGENT_AGENT_H
#define PMIX_FAB_AGENT_AGENT_H

#include "host/topology.h"
#include "job/spawn_plan.h"
#include "node/node.h"

struct agent_config {
	usec_t started_at;
	const struct step *step;
	const struct job *job;
	/* NULL unless the step was spawned. */
	const struct spawn_plan *plan;
	/* NULL if the step has no head. */
	const struct links_config *links;
	/* From spool_create() and share_elect(); the latter may be -1. */
	int spool_lock, share_listener;
	struct topology *topology;
	/* The latter is -1 if PMI is turned off. */
	int pmix_listener, pmi_listener;
	/* From spool_listen_for_status(). */
	int status_listener;
};

/* The process exits from the event loop when all is done. */
void agent_start(struct event_base *base, const struct agent_config *config);

#endif
