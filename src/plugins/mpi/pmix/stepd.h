/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plugin's life in slurmstepd. They return Slurm's codes. */
#ifndef PMIX_FAB_PLUGIN_STEPD_H
#define PMIX_FAB_PLUGIN_STEPD_H

#include "plugins/mpi/pmix/compat.h"

int stepd_start(const stepd_step_rec_t *record, char ***env);

/* In a task, after the fork and as the job's user. */
int stepd_prepare_task(const mpi_task_info_t *info, char ***env);

/* Does nothing unless stepd_start() ran. */
void stepd_finish(void);

#endif
