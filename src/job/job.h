/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job as PMIx sees it: a namespace of ranks, on nodes and in applications. */
#ifndef PMIX_FAB_JOB_JOB_H
#define PMIX_FAB_JOB_JOB_H

#include "job/step.h"
#include "util/mem.h"

#define NSPACE_BYTES 256
#define RANK_ALL UINT32_MAX

#define RECORDS "job/job.def"
#include "util/record_structs.h"

struct spawn_plan;

/* `plan` is NULL unless the step was spawned. */
struct job *job_create(const struct step *step, const struct spawn_plan *plan,
		       uint32_t universe_size) NEVER_NULL;
void job_destroy(struct job *job);

/* Takes over one that was decoded, and leaves it empty. NULL if unsound. */
struct job *job_adopt(struct job *decoded);

struct bounds job_bounds(const struct job *job);

/* A node's ranks, ascending. */
const uint32_t *job_node_ranks(const struct job *job, uint32_t node,
			       uint32_t *count);

/* The number of nodes, if none has that name. */
uint32_t job_find_node(const struct job *job, const char *name);

#endif
