/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/proc_set.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define RECORDS "job/proc_set.def"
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

static void name_proc_set(struct proc_set *proc_set, const char *label,
			  const struct member *members, size_t count)
{
	struct writer out = { 0 };

	/* A group's end is the next generation of its start, and the last. */
	put_u8(&out, proc_set->kind == PROC_SET_GROUP_DESTRUCT ?
			     PROC_SET_GROUP_CONSTRUCT :
			     proc_set->kind);
	put_text(&out, label);
	for (size_t i = 0; i < count; i++) {
		bool same_job =
			i && !strcmp(members[i].nspace, members[i - 1].nspace);

		put_text(&out, same_job ? NULL : members[i].nspace);
		put_u32(&out, members[i].rank);
	}
	if (out.failed)
		mem_exhausted();
	crypto_generichash(proc_set->name, sizeof(proc_set->name), out.data,
			   out.len, NULL, 0);
	free(out.data);
}

static void add_other(struct proc_set *proc_set, const char *nspace)
{
	if (proc_set->other_count &&
	    !strcmp(proc_set->others[proc_set->other_count - 1], nspace))
		return;
	proc_set->others =
		mem_resize(proc_set->others, proc_set->other_count + 1,
			   sizeof(*proc_set->others));
	(void) snprintf(proc_set->others[proc_set->other_count++], NSPACE_BYTES,
			"%s", nspace);
}

bool proc_set_init(struct proc_set *proc_set, const struct job *job,
		   enum proc_set_kind kind, const char *label,
		   struct member *members, size_t count)
{
	bool sound = true;

	count = canonicalise(members, count);
	*proc_set = (struct proc_set){
		.kind = kind, .ranks = mem_alloc(count, sizeof(uint32_t))
	};
	for (size_t i = 0; sound && i < count; i++) {
		if (strcmp(members[i].nspace, job->nspace) != 0)
			add_other(proc_set, members[i].nspace);
		else if (members[i].rank == RANK_ALL)
			proc_set->rank_count = job->rank_count;
		else if ((sound = members[i].rank < job->rank_count))
			proc_set->ranks[proc_set->rank_count++] =
				members[i].rank;
	}
	if (!sound || !proc_set->rank_count ||
	    proc_set->other_count > PROC_SET_JOBS_MAX) {
		proc_set_free(proc_set);
		return false;
	}

	if (proc_set->rank_count == job->rank_count) {
		free(proc_set->ranks);
		proc_set->ranks = NULL;
	}
	/* Another job could not tell that a list has all our ranks. */
	if (!proc_set->ranks && !proc_set->other_count)
		name_proc_set(proc_set, label,
			      &(struct member){ job->nspace, RANK_ALL }, 1);
	else
		name_proc_set(proc_set, label, members, count);
	return true;
}

void proc_set_free(struct proc_set *proc_set)
{
	record_free(TYPE_OF(proc_set), proc_set);
	*proc_set = (struct proc_set){ 0 };
}

bool proc_set_restore(struct proc_set *proc_set, const struct job *job)
{
	for (uint32_t i = 1; i < proc_set->rank_count; i++)
		if (proc_set->ranks[i] <= proc_set->ranks[i - 1])
			return false;
	if (!proc_set->ranks)
		proc_set->rank_count = job->rank_count;
	return true;
}

uint32_t proc_set_rank(const struct proc_set *proc_set, uint32_t index)
{
	return proc_set->ranks ? proc_set->ranks[index] : index;
}

bool proc_set_has(const struct proc_set *proc_set, uint32_t rank)
{
	return !proc_set->ranks ||
	       bsearch(&rank, proc_set->ranks, proc_set->rank_count,
		       sizeof(rank), compare_numbers);
}

uint32_t *proc_set_nodes(const struct proc_set *proc_set, const struct job *job,
			 uint32_t *count)
{
	uint32_t listed =
		proc_set->ranks ? proc_set->rank_count : job->node_count;
	uint32_t *nodes = mem_alloc(listed, sizeof(*nodes));

	for (uint32_t i = 0; i < listed; i++)
		nodes[i] = proc_set->ranks ?
				   job->rank_node[proc_set->ranks[i]] :
				   i;
	qsort(nodes, listed, sizeof(*nodes), compare_numbers);
	*count = 0;
	for (uint32_t i = 0; i < listed; i++)
		if (!i || nodes[i] != nodes[*count - 1])
			nodes[(*count)++] = nodes[i];
	return nodes;
}

bool proc_set_kind_is_pmi(enum proc_set_kind kind)
{
	return kind == PROC_SET_PMI_BARRIER || kind == PROC_SET_PMI_START;
}

const char *proc_set_kind_name(enum proc_set_kind kind)
{
	static const char *const names[PROC_SET_KIND_COUNT] = {
		[PROC_SET_FENCE] = "fence",
		[PROC_SET_CONNECT] = "connect",
		[PROC_SET_DISCONNECT] = "disconnect",
		[PROC_SET_GROUP_CONSTRUCT] = "group construct",
		[PROC_SET_GROUP_DESTRUCT] = "group destruct",
		[PROC_SET_PMI_BARRIER] = "PMI barrier",
		[PROC_SET_PMI_START] = "PMI_Init",
	};

	return names[kind];
}
