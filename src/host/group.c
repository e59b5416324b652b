/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/group.h"

#include <string.h>

#include "host/openpmix/openpmix.h"
#include "host/openpmix/pairs.h"
#include "host/registry.h"
#include "util/log.h"
#include "util/map.h"

struct group {
	size_t count;
	pmix_proc_t members[];
};

struct groups {
	struct registry *registry;
	struct map by_name;
	/* By context id and member. Open MPI reads them after the destruct. */
	struct map infos;
};

struct groups *groups_create(struct registry *registry)
{
	struct groups *groups = mem_new(struct groups);

	groups->registry = registry;
	return groups;
}

void groups_add(struct groups *groups, const char *name,
		const pmix_proc_t *members, size_t count)
{
	struct group *group =
		mem_alloc(1, sizeof(*group) + count * sizeof(*members));

	group->count = count;
	memcpy(group->members, members, count * sizeof(*members));
	free(map_put(&groups->by_name, name, strlen(name), group));
}

void groups_remove(struct groups *groups, const char *name)
{
	free(map_remove(&groups->by_name, name, strlen(name)));
}

/* A group's ranks count through its members, of which one may be a whole job.
 */
static bool put_member(struct registry *registry, struct writer *out,
		       const struct group *group, pmix_rank_t rank)
{
	for (size_t i = 0; i < group->count; i++) {
		pmix_proc_t member = group->members[i];
		bool is_job = member.rank == PMIX_RANK_WILDCARD;
		const struct job *job =
			is_job ? registry_peek(registry, member.nspace) : NULL;
		uint32_t size = job ? job->rank_count : 1;

		if (is_job && !job)
			return false;
		if (rank < size) {
			member.rank = is_job ? rank : member.rank;
			put_raw(out, &member, sizeof(member));
			return true;
		}
		rank -= size;
	}
	return false;
}

static bool put_resolved(struct writer *out, const struct groups *groups,
			 const char *name, const pmix_proc_t *proc)
{
	const struct group *group =
		map_get(&groups->by_name, name, strlen(name));

	if (group && proc && proc->rank != PMIX_RANK_WILDCARD)
		return put_member(groups->registry, out, group, proc->rank);
	if (group)
		put_raw(out, group->members, group->count * sizeof(*proc));
	else if (proc)
		put_raw(out, proc, sizeof(*proc));
	return true;
}

pmix_proc_t *groups_resolve(const struct groups *groups,
			    const struct collective_request *request,
			    size_t *count)
{
	struct writer out = { 0 };
	bool sound = true;

	if (request->kind == PROC_SET_GROUP_DESTRUCT && !request->proc_count)
		put_resolved(&out, groups, request->group, NULL);
	for (size_t i = 0; sound && i < request->proc_count; i++)
		sound = put_resolved(&out, groups, request->procs[i].nspace,
				     &request->procs[i]);
	if (out.failed)
		mem_exhausted();
	*count = out.len / sizeof(pmix_proc_t);
	if (sound && *count)
		return (pmix_proc_t *) out.data;
	free(out.data);
	return NULL;
}

/* NULL unless it is a PMIX_GROUP_INFO with some infos. */
static const pmix_data_array_t *items_of(const pmix_info_t *info)
{
	const pmix_data_array_t *array =
		info_is(info, PMIX_GROUP_INFO) &&
				info->value.type == PMIX_DATA_ARRAY ?
			info->value.data.darray :
			NULL;

	return array && array->type == PMIX_INFO && array->size ? array : NULL;
}

/* The member that they start with, or NULL. */
static const pmix_proc_t *member_of(const pmix_data_array_t *items)
{
	const pmix_info_t *first = items->array;

	return first->value.type == PMIX_PROC && info_is(first, PMIX_PROCID) ?
		       first->value.data.proc :
		       NULL;
}

void group_put_infos(struct writer *out,
		     const struct collective_request *request,
		     const char *nspace)
{
	pmix_proc_t sender = proc_of(nspace, request->rank);

	for (size_t i = 0; i < request->directive_count; i++) {
		const pmix_data_array_t *given =
			items_of(&request->directives[i]);
		struct infos items = { 0 }, whole = { 0 };

		if (!given)
			continue;
		/* Clients name themselves from release 6 on. */
		if (!member_of(given))
			infos_add(&items, PMIX_PROCID, &sender, PMIX_PROC);
		for (size_t j = 0; j < given->size; j++)
			infos_add_copy(&items,
				       (pmix_info_t *) given->array + j);
		infos_take_infos(&whole, PMIX_GROUP_INFO, &items);
		put_packed(out, whole.items, 1, PMIX_INFO);
		infos_free(&whole);
	}
}

static struct writer info_key(size_t context, const pmix_proc_t *member)
{
	struct writer key = { 0 };

	put_u64(&key, context);
	put_u32(&key, member->rank);
	put_text(&key, member->nspace);
	if (key.failed)
		mem_exhausted();
	return key;
}

/* A client finds each under its own key, with the context id as a qualifier. */
static void keep_items(struct groups *groups, size_t context,
		       const pmix_data_array_t *items)
{
	struct writer key = info_key(context, member_of(items));
	struct blob *earlier = map_get(&groups->infos, key.data, key.len),
		    *pairs;
	struct infos qualified = { 0 };

	for (size_t i = 1; i < items->size; i++) {
		struct infos both = { 0 };

		infos_add_copy(&both, (pmix_info_t *) items->array + i);
		infos_add(&both, PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
		both.items[1].flags |= PMIX_INFO_QUALIFIER;
		infos_take_infos(&qualified, PMIX_QUALIFIED_VALUE, &both);
	}
	pairs = openpmix_pack(qualified.items, qualified.count);
	map_put(&groups->infos, key.data, key.len, pairs_merge(earlier, pairs));
	blob_unref(earlier);
	blob_unref(pairs);
	infos_free(&qualified);
	free(key.data);
}

void groups_take_infos(struct groups *groups, size_t context, struct blob *all,
		       struct infos *taken)
{
	for (struct reader in = blob_reader(all); in.left && !in.failed;) {
		struct infos one = { .items = mem_new(pmix_info_t),
				     .count = 1 };

		if (get_packed(&in, one.items, 1, PMIX_INFO) == PMIX_SUCCESS &&
		    items_of(one.items) && member_of(items_of(one.items))) {
			keep_items(groups, context, items_of(one.items));
			infos_add_copy(taken, one.items);
		} else {
			log_debug("a group member's infos cannot be read");
		}
		infos_free(&one);
	}
}

struct blob *groups_info_of(const struct groups *groups, size_t context,
			    const pmix_proc_t *member)
{
	struct writer key = info_key(context, member);
	struct blob *pairs = map_get(&groups->infos, key.data, key.len);

	free(key.data);
	return pairs ? blob_ref(pairs) : NULL;
}
