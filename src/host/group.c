/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a group's members bring. Up to OpenPMIx 5 it is one opaque object for
 * each node, whose concatenation OpenPMIx takes back. From 6 on, each member
 * has an array of what it committed, and one of what it tells the group.
 */
#include "host/group.h"

#include <pmix_server.h>

#include "host/infos.h"
#include "host/openpmix/openpmix.h"
#include "util/log.h"
#include "util/macros.h"

/* Older headers lack it, though a newer library may be the one that runs. */
#define GROUP_INFO_ARRAY "pmix.grp.infoarray"

struct group_reply {
	LIST_ENTRY(group_reply) entry;
	pmix_info_cbfunc_t done;
	void *arg;
	bool construct;
	struct infos results;
};

/* From the upcall until OpenPMIx has acted on the answer. */
static LIST_HEAD(, group_reply) replies;

static bool starts_with_member(const pmix_data_array_t *array)
{
	return array && array->type == PMIX_INFO && array->size &&
	       info_is(array->array, PMIX_PROCID);
}

static bool is_contribution(const pmix_info_t *info)
{
	if (info->value.type == PMIX_BYTE_OBJECT)
		return info_is(info, PMIX_GROUP_ENDPT_DATA);
	return info->value.type == PMIX_DATA_ARRAY &&
	       (info_is(info, PMIX_PROC_DATA) ||
		info_is(info, PMIX_GROUP_INFO)) &&
	       starts_with_member(info->value.data.darray);
}

/* The object is pairs of a tag and bytes. The first is for committed values, of
 * which OpenPMIx has none. */
static void skip_committed(pmix_byte_object_t *object)
{
	pmix_data_buffer_t buffer =
		packed_buffer_of(object->bytes, object->size);
	pmix_byte_object_t committed = { 0 };
	int32_t one = 1;
	uint32_t tag;

	if (PMIx_Data_unpack(NULL, &buffer, &tag, &one, PMIX_UINT32) ||
	    PMIx_Data_unpack(NULL, &buffer, &committed, &one, PMIX_BYTE_OBJECT))
		buffer.unpack_ptr = buffer.pack_ptr;
	object->bytes = buffer.unpack_ptr;
	object->size = (size_t) (buffer.pack_ptr - buffer.unpack_ptr);
	free(committed.bytes);
}

struct blob *group_contribution(const struct tracker_view *view)
{
	struct writer out = { 0 };

	for (size_t i = 0; i < view->info_count; i++) {
		pmix_info_t borrowed = view->info[i];

		if (!is_contribution(&borrowed))
			continue;
		if (borrowed.value.type == PMIX_BYTE_OBJECT)
			skip_committed(&borrowed.value.data.bo);
		put_packed(&out, &borrowed, 1, PMIX_INFO);
	}
	return blob_from_writer(&out);
}

/* OpenPMIx does this before it acts on the group's result. */
static void store_committed(struct infos *committed)
{
	struct infos *kept = infos_keep(committed);

	if (!kept->count || PMIx_server_register_resources(
				    kept->items, kept->count,
				    infos_release_after, kept) != PMIX_SUCCESS)
		infos_release(kept);
}

static void add_contributions(struct infos *results, const struct blob *all)
{
	struct infos committed = { 0 }, told = { 0 };
	struct reader in = blob_reader(all);
	struct writer opaque = { 0 };
	pmix_byte_object_t object;

	while (!in.failed && !reader_done(&in)) {
		struct infos one = { .items = mem_new(pmix_info_t),
				     .count = 1 };
		const pmix_value_t *value = &one.items->value;

		if (get_packed(&in, one.items, 1, PMIX_INFO) != PMIX_SUCCESS ||
		    !is_contribution(one.items))
			log_debug("a group member's data cannot be read");
		else if (value->type == PMIX_BYTE_OBJECT)
			put_raw(&opaque, value->data.bo.bytes,
				value->data.bo.size);
		else if (info_is(one.items, PMIX_PROC_DATA))
			infos_add(&committed, PMIX_GROUP_ENDPT_DATA,
				  value->data.darray, PMIX_DATA_ARRAY);
		else
			infos_add(&told, PMIX_GROUP_INFO, value->data.darray,
				  PMIX_DATA_ARRAY);
		infos_free(&one);
	}
	store_committed(&committed);
	if (told.count)
		infos_take_infos(results, GROUP_INFO_ARRAY, &told);
	object.bytes = (char *) opaque.data;
	object.size = opaque.len;
	if (object.size)
		infos_add(results, PMIX_GROUP_ENDPT_DATA, &object,
			  PMIX_BYTE_OBJECT);
	free(opaque.data);
}

struct group_reply *group_reply_create(const struct tracker_view *view,
				       pmix_info_cbfunc_t done)
{
	struct group_reply *reply;

	LIST_FOREACH (reply, &replies, entry)
		if (reply->arg == view->tracker)
			return NULL;
	reply = mem_new(struct group_reply);
	LIST_INSERT_HEAD(&replies, reply, entry);
	reply->done = done;
	reply->arg = view->tracker;
	reply->construct = view->kind == PARTY_GROUP_CONSTRUCT;
	if (reply->construct)
		infos_take_array(
			&reply->results, PMIX_GROUP_MEMBERSHIP,
			mem_copy(view->procs,
				 view->proc_count * sizeof(*view->procs)),
			view->proc_count, PMIX_PROC);
	return reply;
}

static void release_reply(void *arg)
{
	struct group_reply *reply = arg;

	if (openpmix_release()->leaks_groups)
		tracker_release(reply->arg);
	LIST_REMOVE(reply, entry);
	infos_free(&reply->results);
	free(reply);
}

void group_answer(struct group_reply *reply, pmix_status_t status,
		  const struct meeting_result *result)
{
	struct infos *results = &reply->results;

	if (status == PMIX_SUCCESS && reply->construct) {
		size_t context = result->context;

		infos_add(results, PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
		add_contributions(results, result->data);
	}
	reply->done(status, results->items, results->count, reply->arg,
		    release_reply, reply);
}
