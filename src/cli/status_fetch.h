/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fetching a step's report. We status request through slurmd, where munge
 * vouches for us, and an agent calls us back on a port of SrunPortRange, as
 * nodes do srun.
 */
#ifndef PMIX_FAB_CLI_STATUS_FETCH_H
#define PMIX_FAB_CLI_STATUS_FETCH_H

#include "cli/steps.h"
#include "util/blob.h"

/* `config` is from `scontrol show config`. On failure, NULL and a reason. */
struct blob *status_fetch(const struct running_step *step, const char *config,
			  bool with_stacks, const char **why);

#endif
