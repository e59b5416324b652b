/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a task does between slurmstepd's fork and its exec. */
#ifndef PMIX_FAB_PLUGIN_HOOK_H
#define PMIX_FAB_PLUGIN_HOOK_H

#include "job/step.h"

struct hook_task {
	const struct step *step;
	uint32_t rank;
	/* It speaks for the node, if the head cannot. */
	bool is_first;
	char **argv;
	char ***env;
};

/* Reports to the agent, and takes on the environment that it answers with. */
void hook_run(const struct hook_task *task, int hooks_fd);

/*
 * For a task that gets no agent: it runs, but fails at once if it uses PMIx or
 * PMI. `why` is printed, unless it is NULL.
 */
void hook_run_unserved(const struct hook_task *task, const char *why);

#endif
