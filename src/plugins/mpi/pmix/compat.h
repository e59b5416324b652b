/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that differs between Slurm's releases. */
#ifndef PMIX_FAB_PLUGIN_COMPAT_H
#define PMIX_FAB_PLUGIN_COMPAT_H

#include <dlfcn.h>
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

/*
 * From 26.05, the job's step manager launches the steps of `srun --async`. It
 * is a slurmstepd, whose own record names the user. NULL in any other program.
 */
static inline const stepd_step_rec_t *compat_step_manager(void)
{
#if SLURM_SINCE(26, 5)
	stepd_step_rec_t *const *record =
		running_in_slurmstepd() ? dlsym(RTLD_DEFAULT, "step") : NULL;

	return record ? *record : NULL;
#else
	return NULL;
#endif
}

static inline bool compat_is_detached(const stepd_step_rec_t *record)
{
#if SLURM_SINCE(26, 5)
	return record->flags & LAUNCH_LOCAL_IO;
#else
	return false;
#endif
}

#endif
