/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/infos.h"

#include <string.h>

static pmix_info_t *append(struct infos *infos, const char *key)
{
	pmix_info_t *info;

	if (infos->count == infos->capacity) {
		infos->capacity = MAX(2 * infos->capacity, 5);
		infos->items = mem_resize(infos->items, infos->capacity,
					  sizeof(*infos->items));
	}
	info = memset(&infos->items[infos->count++], 0, sizeof(*info));
	memcpy(info->key, key, strnlen(key, PMIX_MAX_KEYLEN));
	return info;
}

void infos_add(struct infos *infos, const char *key, const void *value,
	       pmix_data_type_t type)
{
	PMIx_Value_load(&append(infos, key)->value, value, type);
}

void infos_add_copy(struct infos *infos, const pmix_info_t *info)
{
	PMIx_Value_xfer(&append(infos, info->key)->value, &info->value);
}

void infos_add_u32(struct infos *infos, const char *key, uint32_t value)
{
	infos_add(infos, key, &value, PMIX_UINT32);
}

void infos_add_rank(struct infos *infos, const char *key, pmix_rank_t rank)
{
	infos_add(infos, key, &rank, PMIX_PROC_RANK);
}

void infos_add_bool(struct infos *infos, const char *key, bool value)
{
	infos_add(infos, key, &value, PMIX_BOOL);
}

void infos_add_text(struct infos *infos, const char *key, const char *text)
{
	infos_take_text(infos, key, mem_strdup(text));
}

void infos_take_text(struct infos *infos, const char *key, char *text)
{
	pmix_value_t *value = &append(infos, key)->value;

	value->type = PMIX_STRING;
	value->data.string = text;
}

void infos_take_array(struct infos *infos, const char *key, void *items,
		      size_t count, pmix_data_type_t type)
{
	pmix_value_t *value = &append(infos, key)->value;

	value->type = PMIX_DATA_ARRAY;
	value->data.darray = mem_new(pmix_data_array_t);
	*value->data.darray = (pmix_data_array_t){ .type = type,
						   .size = count,
						   .array = items };
}

void infos_take_infos(struct infos *infos, const char *key, struct infos *inner)
{
	infos_take_array(infos, key, inner->items, inner->count, PMIX_INFO);
	*inner = (struct infos){ 0 };
}

void infos_free(struct infos *infos)
{
	for (size_t i = 0; i < infos->count; i++)
		PMIx_Value_destruct(&infos->items[i].value);
	free(infos->items);
	*infos = (struct infos){ 0 };
}

struct infos *infos_keep(struct infos *infos)
{
	struct infos *kept = mem_copy(infos, sizeof(*infos));

	*infos = (struct infos){ 0 };
	return kept;
}

void infos_release(void *kept)
{
	infos_free(kept);
	free(kept);
}

void infos_release_after(pmix_status_t status, void *kept)
{
	infos_release(kept);
}

bool info_is(const pmix_info_t *info, const char *key)
{
	return !strncmp(info->key, key, sizeof(info->key));
}

const pmix_value_t *info_find(const pmix_info_t *info, size_t count,
			      const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (info_is(&info[i], key))
			return &info[i].value;
	return NULL;
}

const char *info_text(const pmix_info_t *info, size_t count, const char *key)
{
	const pmix_value_t *value = info_find(info, count, key);

	return value && value->type == PMIX_STRING ? value->data.string : NULL;
}

bool info_flag(const pmix_info_t *info, size_t count, const char *key)
{
	const pmix_value_t *value = info_find(info, count, key);

	/* A key without a value means yes. */
	return value &&
	       (value->type == PMIX_UNDEF || info_number(info, count, key, 0));
}

/* Clients do not keep to the types that the standard names. */
int64_t info_number(const pmix_info_t *info, size_t count, const char *key,
		    int64_t absent)
{
	const pmix_value_t *value = info_find(info, count, key);

	switch (value ? value->type : PMIX_UNDEF) {
	case PMIX_BOOL:
		return value->data.flag;
	case PMIX_INT8:
	case PMIX_UINT8:
	case PMIX_DATA_RANGE:
	case PMIX_PERSIST:
		return value->data.uint8;
	case PMIX_INT16:
	case PMIX_UINT16:
		return value->data.uint16;
	case PMIX_INT:
	case PMIX_INT32:
		return value->data.int32;
	case PMIX_UINT:
	case PMIX_UINT32:
		return value->data.uint32;
	case PMIX_INT64:
	case PMIX_UINT64:
		return value->data.int64;
	case PMIX_SIZE:
		return (int64_t) value->data.size;
	default:
		return absent;
	}
}

uint32_t info_timeout(const pmix_info_t *info, size_t count)
{
	int64_t seconds = info_number(info, count, PMIX_TIMEOUT, 0);

	return seconds > 0 ? (uint32_t) MIN(seconds, UINT32_MAX) : 0;
}

bool info_is_supported(const pmix_info_t *info, size_t count,
		       const char *const *known)
{
	for (size_t i = 0; i < count; i++) {
		const char *const *key = known;

		if (!(info[i].flags & PMIX_INFO_REQD))
			continue;
		while (*key && !info_is(&info[i], *key))
			key++;
		if (!*key)
			return false;
	}
	return true;
}

pmix_proc_t proc_of(const char *nspace, pmix_rank_t rank)
{
	pmix_proc_t proc = { .rank = rank };

	memcpy(proc.nspace, nspace, strnlen(nspace, PMIX_MAX_NSLEN));
	return proc;
}

pmix_status_t status_to_pmix(enum status status)
{
	static const pmix_status_t codes[STATUS_COUNT] = {
		[STATUS_OK] = PMIX_SUCCESS,
		[STATUS_TIMEOUT] = PMIX_ERR_TIMEOUT,
		[STATUS_UNREACHABLE] = PMIX_ERR_UNREACH,
		[STATUS_NOT_FOUND] = PMIX_ERR_NOT_FOUND,
		[STATUS_DUPLICATE] = PMIX_ERR_DUPLICATE_KEY,
		[STATUS_LIMIT] = PMIX_ERR_OUT_OF_RESOURCE,
		[STATUS_BAD_REQUEST] = PMIX_ERR_BAD_PARAM,
		[STATUS_NOT_STARTED] = PMIX_ERR_JOB_FAILED_TO_LAUNCH,
		[STATUS_NOT_SUPPORTED] = PMIX_ERR_NOT_SUPPORTED,
		[STATUS_NOT_ALLOWED] = PMIX_ERR_NO_PERMISSIONS,
	};

	return codes[status];
}

pmix_status_t put_packed(struct writer *out, const void *items, size_t count,
			 pmix_data_type_t type)
{
	pmix_data_buffer_t buffer = { 0 };
	pmix_status_t status = PMIX_SUCCESS;

	if (count)
		status = PMIx_Data_pack(NULL, &buffer, (void *) items,
					(int32_t) count, type);
	put_bytes(out, buffer.base_ptr, buffer.bytes_used);
	free(buffer.base_ptr);
	return status;
}

pmix_data_buffer_t packed_buffer_of(char *bytes, size_t len)
{
	return (pmix_data_buffer_t){
		.base_ptr = bytes,
		.unpack_ptr = bytes,
		.pack_ptr = bytes ? bytes + len : NULL,
		.bytes_allocated = len,
		.bytes_used = len,
	};
}

pmix_status_t get_packed(struct reader *in, void *items, size_t count,
			 pmix_data_type_t type)
{
	size_t len;
	char *bytes = (char *) get_bytes(in, &len);
	pmix_data_buffer_t buffer = packed_buffer_of(bytes, len);
	int32_t wanted = (int32_t) count;

	if (in->failed)
		return PMIX_ERR_UNPACK_FAILURE;
	return count ? PMIx_Data_unpack(NULL, &buffer, items, &wanted, type) :
		       PMIX_SUCCESS;
}

void infos_add_job_end(struct infos *infos, const char *nspace, int exit_code)
{
	pmix_proc_t ended = proc_of(nspace, PMIX_RANK_WILDCARD);

	/* Open MPI aborts on an event that reaches its default handler. */
	infos_add_bool(infos, PMIX_EVENT_NON_DEFAULT, true);
	infos_add(infos, PMIX_JOB_TERM_STATUS, &exit_code, PMIX_STATUS);
	infos_add(infos, PMIX_EXIT_CODE, &exit_code, PMIX_INT);
	infos_add(infos, PMIX_EVENT_AFFECTED_PROC, &ended, PMIX_PROC);
}
