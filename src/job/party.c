/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/party.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define RECORDS "job/party.def"
#include "util/record_types.h"

static int compare_numbers(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *) left, b = *(const uint32_t *) right;

	return (a > b) - (a < b);
}

/* RANK_ALL comes first in its namespace, so that it can absorb the rest. */
static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	uint32_t a_key = a->rank + 1, b_key = b->rank + 1;
	int order = strcmp(a->nspace, b->nspace);

	return order ? order : compare_numbers(&a_key, &b_key);
}

static size_t canonicalise(struct member *members, size_t count)
{
	size_t kept = 0;

	qsort(members, count, sizeof(*members), compare_members);
	for (size_t i = 0; i < count; i++) {
		const struct member *last = kept ? &members[kept - 1] : NULL;

		if (!last || strcmp(last->nspace, members[i].nspace) != 0 ||
		    (last->rank != RANK_ALL && last->rank != members[i].rank))
			members[kept++] = members[i];
	}
	return kept;
}

static void name_party(struct party *party, const char *label,
		       const struct member *members, size_t count)
{
	struct writer out = { 0 };

	/* A group's end is the next generation of its start, and the last. */
	put_u8(&out, party->kind == PARTY_GROUP_DESTRUCT ?
			     PARTY_GROUP_CONSTRUCT :
			     party->kind);
	put_text(&out, label);
	for (size_t i = 0; i < count; i++) {
		bool same_job =
			i && !strcmp(members[i].nspace, members[i - 1].nspace);

		put_text(&out, same_job ? NULL : members[i].nspace);
		put_u32(&out, members[i].rank);
	}
	if (out.failed)
		mem_exhausted();
	crypto_generichash(party->name, sizeof(party->name), out.data, out.len,
			   NULL, 0);
	free(out.data);
}

static void add_other(struct party *party, const char *nspace)
{
	if (party->other_count &&
	    !strcmp(party->others[party->other_count - 1], nspace))
		return;
	party->others = mem_resize(party->others, party->other_count + 1,
				   sizeof(*party->others));
	(void) snprintf(party->others[party->other_count++], NSPACE_BYTES, "%s",
			nspace);
}

bool party_init(struct party *party, const struct job *job,
		enum party_kind kind, const char *label, struct member *members,
		size_t count)
{
	bool sound = true;

	count = canonicalise(members, count);
	*party = (struct party){ .kind = kind,
				 .ranks = mem_alloc(count, sizeof(uint32_t)) };
	for (size_t i = 0; sound && i < count; i++) {
		if (strcmp(members[i].nspace, job->nspace) != 0)
			add_other(party, members[i].nspace);
		else if (members[i].rank == RANK_ALL)
			party->rank_count = job->rank_count;
		else if ((sound = members[i].rank < job->rank_count))
			party->ranks[party->rank_count++] = members[i].rank;
	}
	if (!sound || !party->rank_count ||
	    party->other_count > PARTY_JOBS_MAX) {
		party_free(party);
		return false;
	}

	if (party->rank_count == job->rank_count) {
		free(party->ranks);
		party->ranks = NULL;
	}
	/* Another job could not tell that a list has all our ranks. */
	if (!party->ranks && !party->other_count)
		name_party(party, label,
			   &(struct member){ job->nspace, RANK_ALL }, 1);
	else
		name_party(party, label, members, count);
	return true;
}

void party_free(struct party *party)
{
	record_free(TYPE_OF(party), party);
	*party = (struct party){ 0 };
}

bool party_restore(struct party *party, const struct job *job)
{
	for (uint32_t i = 1; i < party->rank_count; i++)
		if (party->ranks[i] <= party->ranks[i - 1])
			return false;
	if (!party->ranks)
		party->rank_count = job->rank_count;
	return true;
}

uint32_t party_rank(const struct party *party, uint32_t index)
{
	return party->ranks ? party->ranks[index] : index;
}

bool party_has(const struct party *party, uint32_t rank)
{
	return !party->ranks || bsearch(&rank, party->ranks, party->rank_count,
					sizeof(rank), compare_numbers);
}

uint32_t *party_nodes(const struct party *party, const struct job *job,
		      uint32_t *count)
{
	uint32_t listed = party->ranks ? party->rank_count : job->node_count;
	uint32_t *nodes = mem_alloc(listed, sizeof(*nodes));

	for (uint32_t i = 0; i < listed; i++)
		nodes[i] = party->ranks ? job->rank_node[party->ranks[i]] : i;
	qsort(nodes, listed, sizeof(*nodes), compare_numbers);
	*count = 0;
	for (uint32_t i = 0; i < listed; i++)
		if (!i || nodes[i] != nodes[*count - 1])
			nodes[(*count)++] = nodes[i];
	return nodes;
}

bool party_kind_is_pmi(enum party_kind kind)
{
	return kind == PARTY_PMI_BARRIER || kind == PARTY_PMI_START;
}

const char *party_kind_name(enum party_kind kind)
{
	static const char *const names[PARTY_KIND_COUNT] = {
		[PARTY_FENCE] = "fence",
		[PARTY_CONNECT] = "connect",
		[PARTY_DISCONNECT] = "disconnect",
		[PARTY_GROUP_CONSTRUCT] = "group construct",
		[PARTY_GROUP_DESTRUCT] = "group destruct",
		[PARTY_PMI_BARRIER] = "PMI barrier",
		[PARTY_PMI_START] = "PMI_Init",
	};

	return names[kind];
}
