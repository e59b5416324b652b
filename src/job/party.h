/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who takes part in a collective, in a form that is alike on every node. */
#ifndef PMIX_FAB_JOB_PARTY_H
#define PMIX_FAB_JOB_PARTY_H

#include "job/job.h"

#define PARTY_NAME_BYTES 16
#define PARTY_JOBS_MAX 65536

enum party_kind {
	PARTY_FENCE,
	PARTY_CONNECT,
	PARTY_DISCONNECT,
	PARTY_GROUP_CONSTRUCT,
	PARTY_GROUP_DESTRUCT,
	PARTY_PMI_BARRIER,
	/* Whether every task runs a PMI program, so that these form a job. */
	PARTY_PMI_START,
	PARTY_KIND_COUNT,
};

struct member {
	const char *nspace;
	/* Or RANK_ALL. */
	uint32_t rank;
};

#define RECORDS "job/party.def"
#include "util/record_structs.h"

/*
 * Members may come in any order and twice; this sorts them. `label` is a
 * group's name, or NULL. Fails if `job` has no member, or lacks one of them.
 */
bool party_init(struct party *party, const struct job *job,
		enum party_kind kind, const char *label, struct member *members,
		size_t count);
void party_free(struct party *party);

/* Makes one that was decoded fit for use. False if it is unsound. */
bool party_restore(struct party *party, const struct job *job);

/* The rank at `index`, which is below rank_count. */
uint32_t party_rank(const struct party *party, uint32_t index);
bool party_has(const struct party *party, uint32_t rank);

/* The nodes with a member, ascending. The caller frees them. */
uint32_t *party_nodes(const struct party *party, const struct job *job,
		      uint32_t *count);

bool party_kind_is_pmi(enum party_kind kind);

/* As messages call it. */
const char *party_kind_name(enum party_kind kind);

#endif
