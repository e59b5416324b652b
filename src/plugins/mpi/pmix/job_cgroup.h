/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Charging an agent's memory to its job, where Slurm keeps that in a cgroup. */
#ifndef PMIX_FAB_PLUGIN_JOB_CGROUP_H
#define PMIX_FAB_PLUGIN_JOB_CGROUP_H

#include "plugins/mpi/pmix/compat.h"

/* Starts zeroed. */
struct job_cgroup {
	/* The job's directory and, under cgroup v2, ours in it; or NULL. */
	char *job, *leaf;
};

/* From now on. Does nothing the second time, or if the tasks have no such
 * group. */
void job_cgroup_charge(struct job_cgroup *cgroup,
		       const stepd_step_rec_t *record, pid_t agent);

/* Once the agent has exited. Slurm could not remove what it was still in. */
void job_cgroup_remove(struct job_cgroup *cgroup);

#endif
