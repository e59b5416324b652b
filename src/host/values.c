/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/values.h"

#include <string.h>

#include "host/infos.h"
#include "host/openpmix/openpmix.h"
#include "host/openpmix/pairs.h"

struct entry {
	struct blob *pairs;
	/* Counts its commits, as fences and reads may arrive in any order. */
	uint32_t version;
};

struct values {
	const struct node *node;
	values_changed_f *changed;
	void *arg;
	/* By rank, of which only the pages in use cost memory. */
	struct entry *entries;
	/* By local rank. */
	struct blob **for_others;
};

struct values *values_create(const struct node *node, values_changed_f *changed,
			     void *arg)
{
	struct values values = {
		.node = node,
		.changed = changed,
		.arg = arg,
		.entries =
			mem_alloc(node->job->rank_count, sizeof(struct entry)),
		.for_others =
			mem_alloc(node->rank_count, sizeof(struct blob *)),
	};

	return mem_copy(&values, sizeof(values));
}

struct blob *values_of(struct values *values, uint32_t rank)
{
	return values->entries[rank].pairs;
}

struct blob *values_for_others(struct values *values, uint32_t rank)
{
	return values->for_others[values->node->job->local_rank[rank]];
}

static bool are_same(const struct blob *a, const struct blob *b)
{
	return a && a->len == b->len &&
	       (a == b || !a->len || !memcmp(a->data, b->data, a->len));
}

/* Takes over `pairs`. */
static void replace(struct values *values, uint32_t rank, struct blob *pairs,
		    uint32_t version)
{
	struct entry *entry = &values->entries[rank];
	bool same = are_same(entry->pairs, pairs);

	blob_unref(entry->pairs);
	*entry = (struct entry){ pairs, version };
	if (!same)
		values->changed(values->arg, rank);
}

void values_commit(struct values *values, uint32_t rank, struct blob *local,
		   struct blob *remote)
{
	struct blob **slot =
		&values->for_others[values->node->job->local_rank[rank]];
	struct blob *earlier = *slot;

	/* Most ranks tell all the same. */
	*slot = pairs_merge(earlier, are_same(local, remote) ? local : remote);
	blob_unref(earlier);
	replace(values, rank, pairs_merge(values_of(values, rank), local),
		values->entries[rank].version + 1);
}

static void put_entry(struct values *values, struct writer *out, uint32_t rank)
{
	const struct blob *pairs = values_for_others(values, rank);

	put_u32(out, rank);
	put_u32(out, values->entries[rank].version);
	put_bytes(out, pairs ? pairs->data : NULL, pairs ? pairs->len : 0);
}

void values_put_rank(struct values *values, struct writer *out, uint32_t rank)
{
	put_text(out, values->node->job->nspace);
	put_u32(out, 1);
	put_entry(values, out, rank);
}

void values_put_party(struct values *values, struct writer *out,
		      const struct party *party)
{
	const struct node *node = values->node;
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->rank_count; i++)
		count += values->for_others[i] &&
			 party_has(party, node->ranks[i].rank);
	put_text(out, node->job->nspace);
	put_u32(out, count);
	for (uint32_t i = 0; i < node->rank_count; i++)
		if (values->for_others[i] &&
		    party_has(party, node->ranks[i].rank))
			put_entry(values, out, node->ranks[i].rank);
}

struct reader values_unwrap(struct reader in)
{
	const void *pairs;
	size_t len;

	get_text(&in);
	get_raw(&in, 3 * sizeof(uint32_t));
	pairs = get_bytes(&in, &len);
	return reader_of(pairs, len);
}

static void take_entry(struct values *values, struct reader *in,
		       const char *nspace, struct blob *whole)
{
	const struct job *job = values->node->job;
	uint32_t rank = get_u32(in), version = get_u32(in);
	size_t len;
	const uint8_t *pairs = get_bytes(in, &len);

	if (in->failed || !version)
		return;
	if (strcmp(nspace, job->nspace) != 0) {
		pmix_proc_t proc = proc_of(nspace, rank);

		openpmix_store(&proc, reader_of(pairs, len));
	} else if (rank < job->rank_count && !node_rank(values->node, rank) &&
		   version >= values->entries[rank].version) {
		replace(values, rank,
			whole ? blob_slice(whole,
					   (size_t) (pairs - whole->data),
					   len) :
				blob_copy(pairs, len),
			version);
	}
}

void values_take(struct values *values, struct reader in, struct blob *whole)
{
	while (in.left && !in.failed) {
		const char *nspace = get_text(&in);

		for (uint32_t left = get_count(&in, 3 * sizeof(uint32_t)); left;
		     left--)
			take_entry(values, &in, nspace, whole);
	}
}
