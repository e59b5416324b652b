/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * slurmstepd's tasks, for the monitor's thread. Slurm has no hook for a task's
 * end, and Linux 4.18 has no descriptor that tells of it. So we look for
 * ourselves, without reaping: every millisecond when exits are likely, and ever
 * less often after.
 */
#ifndef PMIX_FAB_PLUGIN_LOCAL_TASKS_H
#define PMIX_FAB_PLUGIN_LOCAL_TASKS_H

#include "plugins/mpi/pmix/compat.h"
#include "util/clock.h"

#define EVERY_RANK UINT32_MAX

struct local_tasks {
	const stepd_step_rec_t *record;
	/* By local task: the agent has been told of its exit. */
	bool *told;
	usec_t last_activity, looked_at;
};

void local_tasks_init(struct local_tasks *tasks,
		      const stepd_step_rec_t *record);
void local_tasks_clear(struct local_tasks *tasks);

void local_tasks_expect_exits(struct local_tasks *tasks);

/* Tell the agent of new exits. Returns when to call it again. */
usec_t local_tasks_tell_exits(struct local_tasks *tasks, int control);

/* Tell it how that rank's task is doing, if it is one of ours. */
void local_tasks_answer(struct local_tasks *tasks, int control, uint32_t rank);

/* `rank` may be EVERY_RANK. */
void local_tasks_signal(const struct local_tasks *tasks, uint32_t rank,
			int signal);

#endif
