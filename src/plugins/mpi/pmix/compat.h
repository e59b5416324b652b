/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that differs between Slurm's releases. */
#ifndef PMIX_FAB_PLUGIN_COMPAT_H
#define PMIX_FAB_PLUGIN_COMPAT_H

#include <signal.h>

#include "plugins/mpi/pmix/slurm_headers.h"

#define SLURM_SINCE(major, minor) \
	(SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))

#if !SLURM_SINCE(23, 2)
typedef mpi_plugin_client_info_t mpi_step_info_t;
typedef mpi_plugin_task_info_t mpi_task_info_t;
#endif

#if SLURM_SINCE(23, 11)
typedef hostlist_t *host_list_t;
#else
typedef hostlist_t host_list_t;
#endif

/* `List` in some releases and `list_t *` in others. */
typedef struct xlist *conf_list_t;

/* Ask slurmctld to kill a step. Unless `failed`, srun may still exit with 0. */
static inline int compat_kill_step(slurm_step_id_t id, bool failed)
{
	id.step_het_comp = NO_VAL;
#if SLURM_SINCE(25, 11)
	return slurm_kill_job_step(&id, SIGKILL, failed ? 0 : KILL_NO_SIG_FAIL);
#elif SLURM_SINCE(23, 11)
	return slurm_kill_job_step(id.job_id, id.step_id, SIGKILL,
				   failed ? 0 : KILL_NO_SIG_FAIL);
#else
	return slurm_kill_job_step(id.job_id, id.step_id, SIGKILL);
#endif
}

#endif
