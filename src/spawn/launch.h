/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running the srun of a spawned step. */
#ifndef PMIX_FAB_SPAWN_LAUNCH_H
#define PMIX_FAB_SPAWN_LAUNCH_H

#include "spawn/placement.h"

struct launch {
	const struct step *step;
	const struct spawn_plan *plan;
	/* SPAWN_VARIABLE's and PARENT_VARIABLE's values. */
	const char *plan_text, *hub_address;
	const struct placement *placement;
	const struct rank_slot *rank_slots;
	/* Of the parent's srun, whose options it inherits. */
	uint32_t component;
	/* From launch_errors_open(). */
	int errors_fd;
};

/* The value that the parent's srun has for one that is inherited, or NULL. */
const char *launch_option(const struct launch *launch, const char *name);

/* Returns its pid, or -1 with errno set. It gets SIGTERM if we die. */
pid_t launch_srun(const struct launch *launch);

#endif
