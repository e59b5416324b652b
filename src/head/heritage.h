/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a spawn's plan takes over from the step that spawns. */
#ifndef PMIX_FAB_HEAD_HERITAGE_H
#define PMIX_FAB_HEAD_HERITAGE_H

#include "head/launch.h"
#include "head/view.h"

/* Returns the plan's text, for the caller to free; NULL if it is too large. */
char *heritage_add(struct spawn_plan *plan, const struct view *view,
		   const struct launch *launch);

#endif
