/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting our programs and threads inside Slurm's, and waiting for them. */
#ifndef PMIX_FAB_PLUGIN_PROCESS_H
#define PMIX_FAB_PLUGIN_PROCESS_H

#include <pthread.h>

#include "job/step.h"
#include "util/clock.h"

struct process_plan {
	const char *path;
	/* One argument, or NULL. */
	const char *option;
	/* What it finds on STEP_FD: a step, or else this descriptor. */
	const struct step *step;
	int step_fd;
	char **env;
	/* Its stderr, CONTROL_FD and HOOKS_FD, or -1. */
	int log_fd, control_fd, hooks_fd;
	/* It keeps our stdout, and has our stderr as SRUN_STDERR_FD. */
	bool inherit_output;
	/* It starts with all signals blocked. */
	bool deaf;
};

/* In a process group of its own. Returns its pid or -errno. */
pid_t process_start(const struct process_plan *plan);

/* With all signals blocked, as they are Slurm's. Returns 0 or an errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *arg);

/* What poll() takes for a wait that ends at `deadline`. */
int milliseconds_until(usec_t deadline);

/* False if `deadline` passes first. */
bool wait_for_fd(int fd, short events, usec_t deadline);

#endif
