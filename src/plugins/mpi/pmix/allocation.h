/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The job's nodes and their slots, on which spawned ranks are placed. */
#ifndef PMIX_FAB_PLUGIN_ALLOCATION_H
#define PMIX_FAB_PLUGIN_ALLOCATION_H

#include "job/step.h"
#include "plugins/mpi/pmix/compat.h"

/*
 * For the head, by the environment that srun began with. Without one
 * there, the head takes the step's own nodes for the allocation.
 * `owned` gets the text.
 */
void allocation_describe(struct step *step, conf_list_t owned, char **env);

/* Adds ALLOCATION_VARIABLE to the tasks' environment. */
void allocation_export(char **first_env, char ***env);

/* For the agent, if the job has lost or gained nodes since that was set. */
void allocation_describe_change(struct step *step, conf_list_t owned,
				const stepd_step_rec_t *record, char **env);

/* Asks slurmctld, and answers the head's CONTROL_ALLOCATION. */
void allocation_tell_head(uint32_t job_id, int control);

#endif
