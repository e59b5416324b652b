/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who takes part in a collective, in a form that is alike on every node. */
#ifndef PMIX_FAB_JOB_PROC_SET_H
#define PMIX_FAB_JOB_PROC_SET_H

#include "job/job.h"

#define PROC_SET_NAME_BYTES 16
#define PROC_SET_JOBS_MAX 65536

enum proc_set_kind {
	PROC_SET_FENCE,
	PROC_SET_CONNECT,
	PROC_SET_DISCONNECT,
	PROC_SET_GROUP_CONSTRUCT,
	PROC_SET_GROUP_DESTRUCT,
	PROC_SET_PMI_BARRIER,
	/* Whether every task runs a PMI program, so that these form a job. */
	PROC_SET_PMI_START,
	PROC_SET_KIND_COUNT,
};

struct member {
	const char *nspace;
	/* Or RANK_ALL. */
	uint32_t rank;
};

#define RECORDS "job/proc_set.def"
#include "util/record_structs.h"

/*
 * Members may come in any order and twice; this sorts them. `label` is a
 * group's name, or NULL. Fails if `job` has no member, or lacks one of them.
 */
bool proc_set_init(struct proc_set *proc_set, const struct job *job,
		   enum proc_set_kind kind, const char *label,
		   struct member *members, size_t count);
void proc_set_free(struct proc_set *proc_set);

/* Makes one that was decoded fit for use. False if it is unsound. */
bool proc_set_restore(struct proc_set *proc_set, const struct job *job);

/* The rank at `index`, which is below rank_count. */
uint32_t proc_set_rank(const struct proc_set *proc_set, uint32_t index);
bool proc_set_has(const struct proc_set *proc_set, uint32_t rank);

/* The nodes with a member, ascending. The caller frees them. */
uint32_t *proc_set_nodes(const struct proc_set *proc_set, const struct job *job,
			 uint32_t *count);

bool proc_set_kind_is_pmi(enum proc_set_kind kind);

/* As messages call it. */
const char *proc_set_kind_name(enum proc_set_kind kind);

#endif
