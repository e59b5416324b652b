/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab check --builds: which nodes have which build. It asks them through a
 * step of --mpi=none, so they need not understand each other.
 */
#ifndef PMIX_FAB_CLI_BUILDS_H
#define PMIX_FAB_CLI_BUILDS_H

#include <stdbool.h>

/* `srun_options` ends with NULL. Returns the exit status. */
int builds_list(char **srun_options, bool as_json);

#endif
