/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a spawned srun prints before it comes to launch its tasks, and whether
 * another try could do better.
 */
#ifndef PMIX_FAB_SPAWN_LAUNCH_ERRORS_H
#define PMIX_FAB_SPAWN_LAUNCH_ERRORS_H

#include <stdbool.h>

enum launch_outcome {
	/* Tasks may have run, so there must be no other try. */
	LAUNCH_REACHED,
	/* Slurm was busy or out of reach. */
	LAUNCH_PASSING_ERROR,
	LAUNCH_LASTING_ERROR,
};

/* A file for its stderr, or -1 with errno set. */
int launch_errors_open(void);

/* Once it has exited. Closes `fd`. The caller frees `text`. */
enum launch_outcome launch_errors_take(int fd, char **text);

#endif
