/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job as PMIx sees it: a namespace of ranks, on nodes and in applications. */
#ifndef PMIX_FAB_JOB_H
#define PMIX_FAB_JOB_H

#include "common/mem.h"
#include "common/step.h"

#define NSPACE_BYTES 256
#define RANK_ALL UINT32_MAX

struct app {
	/* The command line and working directory, or empty if unknown. */
	char *command, *cwd;
	uint32_t size, leader;
};

struct job {
	char nspace[NSPACE_BYTES];
	uint32_t job_id, step_id, universe_size;
	/* Who spawned it, or empty. */
	char parent[NSPACE_BYTES];
	uint32_t parent_rank;

	uint32_t node_count, rank_count, app_count;
	char **node_names;
	struct app *apps;
	/* By rank. */
	uint32_t *rank_node, *rank_app, *local_rank, *app_rank;
	/* Private: see job_node_ranks(). */
	uint32_t *ranks_by_node, *node_start;
};

struct spawn_plan;

/* `plan` is NULL unless the step was spawned. */
struct job *job_create(const struct step *step, const struct spawn_plan *plan,
		       uint32_t universe_size) NEVER_NULL;
void job_destroy(struct job *job);

void job_encode(const struct job *job, struct writer *out);
/* NULL if it is malformed. */
struct job *job_decode(struct reader *in);

/* A node's ranks, ascending. */
const uint32_t *job_node_ranks(const struct job *job, uint32_t node,
			       uint32_t *count);

/* The number of nodes, if none has that name. */
uint32_t job_find_node(const struct job *job, const char *name);

/* Fails the reader if the name is too long. */
void get_nspace(struct reader *in, char nspace[NSPACE_BYTES]);

#endif
