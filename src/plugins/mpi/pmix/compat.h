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

/* Have slurmctld signal a step. Unless `failed`, srun may still exit with 0. */
static inline int compat_signal_step(slurm_step_id_t id, uint16_t signal,
				     bool failed)
{
	id.step_het_comp = NO_VAL;
#if SLURM_SINCE(25, 11)
	return slurm_kill_job_step(&id, signal, failed ? 0 : KILL_NO_SIG_FAIL);
#elif SLURM_SINCE(23, 11)
	return slurm_kill_job_step(id.job_id, id.step_id, signal,
				   failed ? 0 : KILL_NO_SIG_FAIL);
#else
	return slurm_kill_job_step(id.job_id, id.step_id, signal);
#endif
}

/* In seconds, or -1. */
static inline long compat_time_left(slurm_step_id_t id)
{
#if SLURM_SINCE(26, 5)
	return slurm_get_rem_time(id);
#else
	return slurm_get_rem_time(id.job_id);
#endif
}

/* A list of resource_allocation_response_msg_t, one for each component. */
static inline int compat_look_up_allocation(uint32_t job_id, conf_list_t *list)
{
#if SLURM_SINCE(26, 5)
	slurm_step_id_t id = SLURM_STEP_ID_INITIALIZER;

	id.job_id = job_id;
	return slurm_het_job_lookup(id, list);
#else
	return slurm_het_job_lookup(job_id, list);
#endif
}

#endif
