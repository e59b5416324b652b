/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a rank asks to have spawned. It goes to the rank's head, and from there
 * to the new step in SPAWN_VARIABLE, so no part of it meets a shell.
 */
#ifndef PMIX_FAB_SPAWN_PLAN_H
#define PMIX_FAB_SPAWN_PLAN_H

#include "common/blob.h"

/* The kernel and Slurm take 128 KiB for a variable, and base64 adds a third. */
#define SPAWN_PLAN_MAX (90U << 10)

/* In an application's `env`: directories to look in before those of PATH. */
#define SPAWN_PATH_VARIABLE "SLURM_PMIX_FAB_SPAWN_PATH"

/* Text is borrowed. The lists come from malloc() and end with NULL. */
struct spawn_app {
	uint32_t size;
	const char *program;
	const char **argv;
	/* NAME=value, on top of srun's environment. */
	const char **env;
	const char *cwd;
	/* Names with commas between them, or empty for any. */
	const char *hosts;
};

struct spawn_plan {
	const char *parent;
	uint32_t parent_rank;
	/* From the parent's head, which knows the child by its ticket. */
	uint32_t ticket, universe_size, het_group;
	uint32_t app_count;
	struct spawn_app *apps;
	/* For the children's PMI key-value space: a key and a value in turn. */
	const void *pairs;
	size_t pairs_len;
	/* What a decoded plan's text lies in. */
	struct blob *encoded;
};

struct blob *spawn_plan_encode(const struct spawn_plan *plan);
/* NULL if it is malformed. */
struct spawn_plan *spawn_plan_decode(struct blob *encoded);
void spawn_plan_destroy(struct spawn_plan *plan);

/* The same as SPAWN_VARIABLE's value. NULL if it is too large for that. */
char *spawn_plan_to_text(const struct spawn_plan *plan);
struct spawn_plan *spawn_plan_from_text(const char *text);

uint32_t spawn_plan_size(const struct spawn_plan *plan);

/* The arguments with spaces between them, for people. The caller frees it. */
char *spawn_app_command(const struct spawn_app *app);

#endif
