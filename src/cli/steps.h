/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that Slurm is running. */
#ifndef PMIX_FAB_CLI_STEPS_H
#define PMIX_FAB_CLI_STEPS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct running_step {
	/* For a heterogeneous one, those of its first component. */
	uint32_t job_id, step_id;
	uid_t uid;
	char *nodes, *age, *name;
};

struct steps {
	struct running_step *list;
	size_t count;
	/* Root has asked for its own alone. */
	bool leaves_out_users;
};

/*
 * Those of `job`, as Slurm's commands take it, or with NULL all of this user's
 * or all users'.
 * Returns NULL, or why not, to be freed.
 */
char *steps_find(struct steps *steps, const char *job, bool of_all_users);
void steps_free(struct steps *steps);

#endif
