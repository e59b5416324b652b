/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who takes part in a collective, in a form that is alike on every node. */
#ifndef PMIX_FAB_PARTY_H
#define PMIX_FAB_PARTY_H

#include "common/job.h"
#include "common/protocol.h"

#define PARTY_NAME_BYTES 16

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

struct party {
	/* A digest of the kind, the label and the members. */
	uint8_t name[PARTY_NAME_BYTES];
	enum party_kind kind;
	/* This job's members, ascending; NULL for all its ranks. */
	uint32_t *ranks;
	uint32_t rank_count;
	/* The other jobs that have members. */
	char **others;
	uint32_t other_count;
};

/*
 * Members may come in any order and twice; this sorts them. `label` is a
 * group's name, or NULL. Fails if `job` has no member, or lacks one of them.
 */
bool party_init(struct party *party, const struct job *job,
		enum party_kind kind, const char *label, struct member *members,
		size_t count);
void party_free(struct party *party);

void party_encode(const struct party *party, struct writer *out);
/* Call party_free() whether the reader fails or not. */
void party_decode(struct party *party, const struct job *job,
		  struct reader *in);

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
