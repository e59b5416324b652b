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

/* In an application's `env`: directories to look in before those of PATH. */
#define SPAWN_PATH_VARIABLE "SLURM_PMIX_FAB_SPAWN_PATH"

#define RECORDS "job/spawn_plan.def"
#include "util/record_structs.h"

/* Whether one that was decoded can be carried out. */
bool spawn_plan_is_sound(const struct spawn_plan *plan);

void spawn_plan_destroy(struct spawn_plan *plan);

/* As SPAWN_VARIABLE's value. NULL if it is too large for that, or unsound. */
char *spawn_plan_to_text(const struct spawn_plan *plan);
struct spawn_plan *spawn_plan_from_text(const char *text);

uint32_t spawn_plan_size(const struct spawn_plan *plan);

/* The arguments with spaces between them, for people. The caller frees it. */
char *spawn_app_command(const struct spawn_app *app);

#endif
