/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running the srun of a spawned step. */
#ifndef PMIX_FAB_HEAD_LAUNCH_H
#define PMIX_FAB_HEAD_LAUNCH_H

#include "head/placement.h"

struct launch {
	const struct step *step;
	const struct spawn_plan *plan;
	/* SPAWN_VARIABLE's and PARENT_VARIABLE's values. */
	const char *plan_text, *invitation;
	const struct placement *placement;
	/* Each rank's node, from placement_take(). */
	const uint32_t *nodes;
};

/* Returns its pid, or -1 with errno set. It gets SIGTERM if we die. */
pid_t launch_srun(const struct launch *launch);

#endif
