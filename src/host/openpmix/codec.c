/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/codec.h"

#include <string.h>

#include "host/openpmix/openpmix.h"

#define DIRECTIVES_MAX 1024

struct codec codec_of(const pmix_peer_t *peer)
{
	return (struct codec){ peer->nptr->compat.bfrops,
			       peer->nptr->compat.type };
}

struct codec codec_native(void)
{
	return codec_of(pmix_globals.mypeer);
}

bool codec_equals(struct codec a, struct codec b)
{
	return a.module == b.module && a.type == b.type;
}

pmix_buffer_t codec_input(struct codec codec, const void *bytes, size_t len)
{
	return (pmix_buffer_t){ .type = codec.type,
				.base_ptr = (char *) bytes,
				.unpack_ptr = (char *) bytes,
				.pack_ptr = len ? (char *) bytes + len : NULL,
				.bytes_allocated = len,
				.bytes_used = len };
}

bool codec_take(struct codec codec, pmix_buffer_t *in, void *item,
		pmix_data_type_t type)
{
	int32_t one = 1;

	return in->unpack_ptr < in->pack_ptr &&
	       codec.module->unpack(in, item, &one, type) == PMIX_SUCCESS;
}

bool codec_take_directives(struct codec codec, pmix_buffer_t *in,
			   pmix_info_t **directives, size_t *count)
{
	size_t wanted = 0;
	int32_t taken;

	if (!codec_take(codec, in, &wanted, PMIX_SIZE) ||
	    wanted > DIRECTIVES_MAX)
		return false;
	if (!(taken = (int32_t) wanted))
		return true;
	*directives = mem_alloc(wanted, sizeof(**directives));
	*count = wanted;
	return codec.module->unpack(in, *directives, &taken, PMIX_INFO) ==
	       PMIX_SUCCESS;
}

void codec_free_directives(pmix_info_t *directives, size_t count)
{
	for (size_t i = 0; i < count; i++)
		PMIx_Value_destruct(&directives[i].value);
	free(directives);
}

bool codec_put(struct codec codec, struct writer *out, const void *item,
	       pmix_data_type_t type)
{
	return codec_put_many(codec, out, item, 1, type);
}

bool codec_put_many(struct codec codec, struct writer *out, const void *items,
		    size_t count, pmix_data_type_t type)
{
	pmix_buffer_t buffer = { .type = codec.type };
	bool packed = codec.module->pack(&buffer, items, (int32_t) count,
					 type) == PMIX_SUCCESS;

	if (packed)
		put_raw(out, buffer.base_ptr, buffer.bytes_used);
	free(buffer.base_ptr);
	return packed;
}

/* The caller destructs it. */
static bool unpack_pair(const struct pair *pair, pmix_kval_t *unpacked)
{
	pmix_buffer_t in = codec_input(codec_native(), pair->packed, pair->len);

	PMIX_CONSTRUCT(unpacked, pmix_kval_t);
	return codec_take(codec_native(), &in, unpacked, PMIX_KVAL);
}

bool codec_put_pair(struct codec codec, struct writer *out,
		    const struct pair *pair)
{
	pmix_kval_t unpacked;
	bool packed;

	if (codec_equals(codec, codec_native())) {
		put_raw(out, pair->packed, pair->len);
		return true;
	}
	packed = unpack_pair(pair, &unpacked) &&
		 codec_put(codec, out, &unpacked, PMIX_KVAL);
	PMIX_DESTRUCT(&unpacked);
	return packed;
}

/* NULL unless the value is an array of infos that is not empty. */
static const pmix_data_array_t *infos_in(const pmix_value_t *value)
{
	const pmix_data_array_t *array =
		value && value->type == PMIX_DATA_ARRAY ? value->data.darray :
							  NULL;

	return array && array->type == PMIX_INFO && array->size ? array : NULL;
}

/* `packed` is NULL unless it is at hand in our own encoding. */
static void add_pair(struct writer *pairs, const char *key,
		     const pmix_value_t *value, const void *packed, size_t len)
{
	pmix_kval_t both = { .key = (char *) key,
			     .value = (pmix_value_t *) value };
	struct pair pair = { key, false, packed, len };
	struct writer repacked = { 0 };

	if (!strcmp(key, PMIX_QUALIFIED_VALUE) && infos_in(value)) {
		pair.key = ((const pmix_info_t *) infos_in(value)->array)->key;
		pair.qualified = true;
	}
	if (!packed && codec_put(codec_native(), &repacked, &both, PMIX_KVAL)) {
		pair.packed = repacked.data;
		pair.len = repacked.len;
	}
	if (pair.packed)
		pairs_put(pairs, &pair);
	free(repacked.data);
}

bool codec_take_pairs(struct codec codec, pmix_buffer_t *in,
		      struct writer *pairs)
{
	bool native = codec_equals(codec, codec_native()), sound = true;

	while (sound && in->unpack_ptr < in->pack_ptr) {
		const char *start = in->unpack_ptr;
		pmix_kval_t both;

		PMIX_CONSTRUCT(&both, pmix_kval_t);
		sound = codec_take(codec, in, &both, PMIX_KVAL) && both.key &&
			both.value;
		if (sound)
			add_pair(pairs, both.key, both.value,
				 native ? start : NULL,
				 (size_t) (in->unpack_ptr - start));
		PMIX_DESTRUCT(&both);
	}
	return sound;
}

static void add_infos(struct writer *pairs, const pmix_info_t *infos,
		      size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_pair(pairs, infos[i].key, &infos[i].value, NULL, 0);
}

struct blob *openpmix_pack(const pmix_info_t *infos, size_t count)
{
	struct writer pairs = { 0 };

	add_infos(&pairs, infos, count);
	return blob_from_writer(&pairs);
}

/* To list a job's data, OpenPMIx looks for a record of each of its ranks. */
pmix_namespace_t *namespace_without_ranks(const char *nspace, pmix_rank_t *size)
{
	pmix_namespace_t *job;

	PMIX_LIST_FOREACH (job, &pmix_globals.nspaces, pmix_namespace_t) {
		if (!strcmp(job->nspace, nspace)) {
			*size = job->nprocs;
			job->nprocs = 0;
			return job;
		}
	}
	return NULL;
}

struct blob *openpmix_job_pairs(const char *nspace)
{
	pmix_proc_t proc = { .rank = PMIX_RANK_WILDCARD };
	struct writer pairs = { 0 };
	pmix_rank_t size = 0;
	pmix_namespace_t *job = namespace_without_ranks(nspace, &size);
	pmix_status_t status;
	pmix_kval_t *both;
	pmix_cb_t fetch;

	memcpy(proc.nspace, nspace, strnlen(nspace, PMIX_MAX_NSLEN));
	PMIX_CONSTRUCT(&fetch, pmix_cb_t);
	fetch.proc = &proc;
	fetch.scope = PMIX_INTERNAL;
	PMIX_GDS_FETCH_KV(status, pmix_globals.mypeer, &fetch);
	PMIX_LIST_FOREACH (both, &fetch.kvs, pmix_kval_t) {
		const pmix_data_array_t *inner = infos_in(both->value);

		if (!inner)
			add_pair(&pairs, both->key, both->value, NULL, 0);
		else if (strcmp(both->key, PMIX_APP_INFO_ARRAY) != 0)
			add_infos(&pairs, inner->array, inner->size);
	}
	PMIX_DESTRUCT(&fetch);
	if (job)
		job->nprocs = size;
	(void) status;
	return blob_from_writer(&pairs);
}

void openpmix_store(const pmix_proc_t *proc, struct reader pairs)
{
	pmix_status_t status = PMIX_SUCCESS;
	pmix_kval_t unpacked;
	struct pair pair;

	while (status == PMIX_SUCCESS && pairs_next(&pairs, &pair)) {
		if (unpack_pair(&pair, &unpacked))
			PMIX_GDS_STORE_KV(status, pmix_globals.mypeer, proc,
					  PMIX_REMOTE, &unpacked);
		PMIX_DESTRUCT(&unpacked);
	}
}
