/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A task's report to the agent, between Slurm's fork and exec. */
#ifndef PMIX_FAB_PLUGIN_HOOK_H
#define PMIX_FAB_PLUGIN_HOOK_H

#include "job/step.h"

/* Sets the task's environment, or ends the task: it does not fail. */
void hook_run(const struct step *step, int hooks_fd, uint32_t rank, char **argv,
	      char ***env);

#endif
