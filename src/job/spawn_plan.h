/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a rank asks to have spawned. It goes to the rank's head, and from there
 * to the new step in SPAWN_VARIABLE, so no part of it meets a shell.
 */
#ifndef PMIX_FAB_JOB_SPAWN_PLAN_H
#define PMIX_FAB_JOB_SPAWN_PLAN_H

#include "job/step.h"
#include "util/blob.h"

/* The kernel and Slurm take 128 KiB for a variable, and base64 adds a third. */
#define SPAWN_PLAN_MAX (90U << 10)

enum variable_edit {
	EDIT_SET,
	EDIT_SET_IF_UNSET,
	EDIT_UNSET,
	EDIT_PREPEND,
	EDIT_APPEND,
	EDIT_COUNT,
};

/* In what order ranks take the nodes. */
enum node_order {
	ORDER_DEFAULT,
	ORDER_FILL,
	ORDER_CYCLE,
	ORDER_COUNT,
};

/* The parts of a node, from the smallest. */
enum level {
	LEVEL_DEFAULT,
	LEVEL_NONE,
	LEVEL_THREAD,
	LEVEL_CORE,
	LEVEL_L1,
	LEVEL_L2,
	LEVEL_L3,
	LEVEL_NUMA,
	LEVEL_PACKAGE,
	LEVEL_COUNT,
};

#define RECORDS "job/spawn_plan.def"
#include "util/record_structs.h"

/* Whether one that was decoded can be carried out. */
bool spawn_plan_is_sound(const struct spawn_plan *plan);

void spawn_plan_destroy(struct spawn_plan *plan);

/* As SPAWN_VARIABLE's value. NULL if it is too large for that, or unsound. */
char *spawn_plan_to_text(const struct spawn_plan *plan);
struct spawn_plan *spawn_plan_from_text(const char *text);

uint32_t spawn_plan_size(const struct spawn_plan *plan);

#endif
