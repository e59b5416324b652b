/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/values.h"

#include <string.h>

#include "host/infos.h"
#include "host/openpmix/openpmix.h"
#include "host/openpmix/pairs.h"
#include "host/put_once.h"

struct entry {
	struct blob *pairs;
	/* Counts its commits, as fences and reads may arrive in any order. */
	uint32_t version;
};

/* On the wire: the rank, its version, the one that the pairs add to or 0, and
 * their length. */
#define ENTRY_HEADER_BYTES (4 * sizeof(uint32_t))

struct values {
	const struct node *node;
	const struct values_ops *ops;
	void *arg;
	/* By rank, of which only the pages in use cost memory. */
	struct entry *entries;
	/* By local rank. */
	struct blob **for_others;
	/* By local rank: what the latest fence carries, and what all nodes
	 * have. */
	struct entry *offered, *delivered;
	uint32_t offer_count;
};

struct values *values_create(const struct node *node,
			     const struct values_ops *ops, void *arg)
{
	struct values values = {
		.node = node,
		.ops = ops,
		.arg = arg,
		.entries =
			mem_alloc(node->job->rank_count, sizeof(struct entry)),
		.for_others =
			mem_alloc(node->rank_count, sizeof(struct blob *)),
		.offered = mem_alloc(node->rank_count, sizeof(struct entry)),
		.delivered = mem_alloc(node->rank_count, sizeof(struct entry)),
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
		values->ops->changed(values->arg, rank);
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
	values->ops->settled(values->arg);
}

/* Only what has changed since `base`, unless that is NULL. */
static void put_entry(struct values *values, struct writer *out, uint32_t rank,
		      const struct entry *base)
{
	const struct blob *pairs = values_for_others(values, rank);
	struct blob *changes =
		base && base->pairs ? pairs_changes(base->pairs, pairs) : NULL;

	if (changes)
		pairs = changes;
	put_u32(out, rank);
	put_u32(out, values->entries[rank].version);
	put_u32(out, base && changes ? base->version : 0);
	put_bytes(out, pairs ? pairs->data : NULL, pairs ? pairs->len : 0);
	blob_unref(changes);
}

static void set_entry(struct entry *entry, struct blob *pairs, uint32_t version)
{
	struct blob *earlier = entry->pairs;

	*entry = (struct entry){ pairs ? blob_ref(pairs) : NULL, version };
	blob_unref(earlier);
}

/* NULL if it has none of them. */
static struct blob *without_put_once(const struct node *node,
				     const struct blob *pairs)
{
	struct writer kept = { 0 };
	struct pair pair;

	for (struct reader in = blob_reader(pairs); pairs_next(&in, &pair);)
		if (!key_is_put_once(node, pair.key))
			pairs_put(&kept, &pair);
	if (kept.len < pairs->len)
		return blob_from_writer(&kept);
	free(kept.data);
	return NULL;
}

bool values_forget_program(struct values *values, uint32_t rank)
{
	uint32_t local = values->node->job->local_rank[rank];
	struct entry *entry = &values->entries[rank];
	struct blob *own, *for_others;

	if (!entry->pairs)
		return false;
	own = without_put_once(values->node, entry->pairs);
	for_others = without_put_once(values->node, values->for_others[local]);
	if (!own && !for_others)
		return false;
	if (for_others) {
		blob_unref(values->for_others[local]);
		values->for_others[local] = for_others;
	}
	/* A fence's changes cannot say that a key has gone. */
	set_entry(&values->delivered[local], NULL, 0);
	set_entry(&values->offered[local], NULL, 0);
	replace(values, rank, own ? own : blob_ref(entry->pairs),
		entry->version + 1);
	values_settle(values);
	return true;
}

/* If some node gets a newer version, they no longer all have the same. */
static void note_told(struct values *values, uint32_t rank)
{
	uint32_t local = values->node->job->local_rank[rank],
		 version = values->entries[rank].version;

	if (values->delivered[local].version != version)
		set_entry(&values->delivered[local], NULL, 0);
	if (values->offered[local].version != version)
		set_entry(&values->offered[local], NULL, 0);
}

void values_put_rank(struct values *values, struct writer *out, uint32_t rank)
{
	note_told(values, rank);
	put_text(out, values->node->job->nspace);
	put_u32(out, 1);
	put_entry(values, out, rank, NULL);
}

void values_put_proc_set(struct values *values, struct writer *out,
			 const struct proc_set *proc_set)
{
	const struct node *node = values->node;
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->rank_count; i++)
		count += values->for_others[i] &&
			 proc_set_has(proc_set, node->ranks[i].rank);
	put_text(out, node->job->nspace);
	put_u32(out, count);
	for (uint32_t i = 0; i < node->rank_count; i++)
		if (values->for_others[i] &&
		    proc_set_has(proc_set, node->ranks[i].rank)) {
			note_told(values, node->ranks[i].rank);
			put_entry(values, out, node->ranks[i].rank, NULL);
		}
}

uint32_t values_put_changes(struct values *values, struct writer *out)
{
	const struct node *node = values->node;
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->rank_count; i++)
		count += values->for_others[i] != NULL;
	put_text(out, node->job->nspace);
	put_u32(out, count);
	for (uint32_t i = 0; i < node->rank_count; i++) {
		uint32_t rank = node->ranks[i].rank;

		if (!values->for_others[i])
			continue;
		put_entry(values, out, rank, &values->delivered[i]);
		note_told(values, rank);
		set_entry(&values->offered[i], values->for_others[i],
			  values->entries[rank].version);
	}
	return ++values->offer_count;
}

void values_note_delivered(struct values *values, uint32_t offer)
{
	for (uint32_t i = 0;
	     offer == values->offer_count && i < values->node->rank_count; i++)
		set_entry(&values->delivered[i], values->offered[i].pairs,
			  values->offered[i].version);
}

bool values_are_whole(struct reader in)
{
	bool any_base = false;
	size_t len;

	get_text(&in);
	for (uint32_t left = get_count(&in, ENTRY_HEADER_BYTES);
	     left && !any_base; left--) {
		get_raw(&in, 2 * sizeof(uint32_t));
		any_base = get_u32(&in);
		get_bytes(&in, &len);
	}
	return !any_base;
}

struct reader values_unwrap(struct reader in)
{
	const void *pairs;
	size_t len;

	get_text(&in);
	get_raw(&in, ENTRY_HEADER_BYTES);
	pairs = get_bytes(&in, &len);
	return reader_of(pairs, len);
}

/*
 * A node that has another version than the base drops that, as it may be stale.
 * Its ranks' reads then fetch the whole.
 */
static void take_changes(struct values *values, uint32_t rank,
			 struct blob *changes, uint32_t base, uint32_t version)
{
	struct entry *entry = &values->entries[rank];

	if (version > entry->version && entry->version == base && !changes->len)
		entry->version = version;
	else if (version > entry->version)
		replace(values, rank,
			pairs_merge(entry->version == base ? entry->pairs :
							     NULL,
				    changes),
			version);
	blob_unref(changes);
}

static void take_entry(struct values *values, struct reader *in,
		       const char *nspace, struct blob *whole)
{
	const struct job *job = values->node->job;
	uint32_t rank = get_u32(in), version = get_u32(in), base = get_u32(in);
	size_t len;
	const uint8_t *pairs = get_bytes(in, &len);

	if (in->failed || !version)
		return;
	if (strcmp(nspace, job->nspace) != 0) {
		pmix_proc_t proc = proc_of(nspace, rank);

		openpmix_store(&proc, reader_of(pairs, len));
	} else if (rank >= job->rank_count || node_rank(values->node, rank)) {
		return;
	} else if (base) {
		take_changes(values, rank, blob_copy(pairs, len), base,
			     version);
	} else if (version >= values->entries[rank].version) {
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

		for (uint32_t left = get_count(&in, ENTRY_HEADER_BYTES); left;
		     left--)
			take_entry(values, &in, nspace, whole);
	}
}

void values_settle(struct values *values)
{
	values->ops->settled(values->arg);
}
