/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From Slurm's records to a step description. */
#ifndef PMIX_FAB_PLUGIN_DESCRIBE_H
#define PMIX_FAB_PLUGIN_DESCRIBE_H

#include "job/step.h"
#include "plugins/mpi/pmix/compat.h"

/* A step, and the text that it points to and that Slurm does not hold. */
struct description {
	struct step step;
	conf_list_t owned;
	/* Why describing it failed. */
	char error[SETTING_ERROR_BYTES];
};

/* Call description_free() whether they succeed or not. */
bool describe_for_agent(struct description *description,
			const stepd_step_rec_t *record, char **env);
/* `first_env` is what srun started with, which tells of the allocation. */
bool describe_for_head(struct description *description,
		       const mpi_step_info_t *info, char **first_env);
void description_free(struct description *description);

/*
 * Whether the step is an interactive shell with several tasks. All but the
 * first have no input and exit, so what the user starts there is a job of one
 * rank.
 */
bool describe_is_shell(const stepd_step_rec_t *record);

/* A heterogeneous job goes by the id of its first component. */
uint32_t describe_job_id(uint32_t het_job_id, uint32_t job_id);

/* What to add to a task's number within its component to get its rank. */
uint32_t describe_rank_offset(const stepd_step_rec_t *record);

#endif
