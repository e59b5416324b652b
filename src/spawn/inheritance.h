/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a spawn's plan takes over from the step that spawns. */
#ifndef PMIX_FAB_SPAWN_INHERITANCE_H
#define PMIX_FAB_SPAWN_INHERITANCE_H

#include "spawn/launch.h"
#include "step/head_view.h"

/* Returns the plan's text, for the caller to free; NULL if it is too large. */
char *inheritance_add(struct spawn_plan *plan, const struct view *view,
		      const struct launch *launch);

#endif
