/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plugin's life in srun. */
#ifndef PMIX_FAB_PLUGIN_CLIENT_H
#define PMIX_FAB_PLUGIN_CLIENT_H

#include "plugins/mpi/pmix/compat.h"

struct client;

/* Note the allocation, before srun rewrites its environment for the step. */
void client_init(void);
void client_cleanup(void);

/*
 * srun calls both once for each component of a heterogeneous job, from several
 * threads. The first returns NULL on failure, the second srun's exit code.
 */
struct client *client_start(const mpi_step_info_t *info, char ***env);
int client_finish(struct client *client);

#endif
