/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Publish, lookup and unpublish. The names are kept by the session's hub. */
#include <string.h>

#include "host/infos.h"
#include "host/server.h"
#include "node/names.h"

struct reply {
	pmix_op_cbfunc_t with_status;
	pmix_lookup_cbfunc_t with_data;
	void *arg;
};

/* They share the array with the data to publish. */
static const char *const directives[] = {
	PMIX_RANGE,  PMIX_PERSISTENCE, PMIX_TIMEOUT, PMIX_WAIT,
	PMIX_USERID, PMIX_GRPID,       NULL,
};

static bool is_directive(const pmix_info_t *info)
{
	for (const char *const *key = directives; *key; key++)
		if (info_is(info, *key))
			return true;
	return info_is(info, PMIX_ACCESS_PERMISSIONS);
}

/* RANGE_COUNT if we have no such range. */
static enum name_range range_of(const pmix_info_t *info, size_t count)
{
	switch (info_number(info, count, PMIX_RANGE, PMIX_RANGE_UNDEF)) {
	case PMIX_RANGE_PROC_LOCAL:
		return RANGE_PROCESS;
	case PMIX_RANGE_LOCAL:
		return RANGE_NODE;
	case PMIX_RANGE_NAMESPACE:
		return RANGE_JOB;
	case PMIX_RANGE_UNDEF:
	case PMIX_RANGE_SESSION:
	case PMIX_RANGE_GLOBAL:
		return RANGE_SESSION;
	default:
		return RANGE_COUNT;
	}
}

/*
 * MPI_Lookup_name of Open MPI 5 and 6 sends a range that it never initialised,
 * as its one directive. Now and then that is a valid, narrow one.
 */
static bool range_is_meant(const pmix_info_t *info, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (info_is(&info[i], PMIX_RANGE) ?
			    info[i].flags & PMIX_INFO_REQD :
			    info_is(&info[i], PMIX_WAIT) ||
				    info_is(&info[i], PMIX_TIMEOUT))
			return true;
	return false;
}

static enum name_life life_of(const pmix_info_t *info, size_t count)
{
	switch (info_number(info, count, PMIX_PERSISTENCE,
			    PMIX_PERSIST_SESSION)) {
	case PMIX_PERSIST_FIRST_READ:
		return LIFE_FIRST_READ;
	case PMIX_PERSIST_PROC:
		return LIFE_PROCESS;
	case PMIX_PERSIST_APP:
		return LIFE_JOB;
	default:
		return LIFE_SESSION;
	}
}

static struct blob *encode_value(const pmix_value_t *value)
{
	struct writer out = { 0 };

	if (value->type == PMIX_STRING && value->data.string)
		return name_value_from_text(value->data.string);
	put_u8(&out, NAME_IS_PMIX_VALUE);
	if (put_packed(&out, value, 1, PMIX_VALUE) == PMIX_SUCCESS)
		return blob_from_writer(&out);
	free(out.data);
	return NULL;
}

static pmix_status_t decode_name(pmix_pdata_t *data, const struct name *name)
{
	struct reader in = reader_of(name->value, name->value_len);
	const char *text = name_value_text(name);

	data->proc = proc_of(name->nspace, name->rank);
	memcpy(data->key, name->key, strnlen(name->key, PMIX_MAX_KEYLEN));
	if (text)
		return PMIx_Value_load(&data->value, text, PMIX_STRING);
	get_u8(&in);
	return get_packed(&in, &data->value, 1, PMIX_VALUE);
}

static void answer_lookup(const struct reply *reply, const struct name *names,
			  uint32_t count)
{
	pmix_pdata_t *found = mem_alloc(count, sizeof(*found));
	pmix_status_t status = PMIX_SUCCESS;

	for (uint32_t i = 0; status == PMIX_SUCCESS && i < count; i++)
		status = decode_name(&found[i], &names[i]);
	reply->with_data(status, found, status == PMIX_SUCCESS ? count : 0,
			 reply->arg);
	for (uint32_t i = 0; i < count; i++)
		PMIx_Value_destruct(&found[i].value);
	free(found);
}

static void on_reply(void *arg, const struct envelope *answer)
{
	pmix_status_t status = status_to_pmix(answer->status);
	const struct msg_names *found = answer->message;
	struct reply *reply = arg;

	if (reply->with_status)
		reply->with_status(status, reply->arg);
	else if (found)
		answer_lookup(reply, found->names, found->count);
	else
		reply->with_data(status, NULL, 0, reply->arg);
	free(reply);
}

/* Frees request.names. */
static pmix_status_t ask_hub(enum call call, const pmix_proc_t *proc,
			     struct name_request request,
			     const pmix_info_t *info, size_t count,
			     struct reply reply)
{
	struct server *server = server_of_upcalls();
	struct reply *kept = mem_copy(&reply, sizeof(reply));
	struct rank *rank = server_rank(server, proc);
	pmix_status_t status = PMIX_SUCCESS;

	request.range = call == CALL_PUBLISH || range_is_meant(info, count) ?
				range_of(info, count) :
				RANGE_SESSION;
	request.life = life_of(info, count);
	if (!rank)
		status = PMIX_ERR_NO_PERMISSIONS;
	else if (request.range == RANGE_COUNT ||
		 (call != CALL_PUBLISH &&
		  !info_is_supported(info, count, directives)))
		status = PMIX_ERR_NOT_SUPPORTED;
	else if (server_is_flooded(server) ||
		 !names_call(server->node, rank, call, request,
			     info_timeout(info, count), on_reply, kept))
		status = PMIX_ERR_OUT_OF_RESOURCE;

	if (status != PMIX_SUCCESS)
		free(kept);
	free(request.names);
	return status;
}

static pmix_status_t on_publish(const pmix_proc_t *proc,
				const pmix_info_t info[], size_t count,
				pmix_op_cbfunc_t done, void *arg)
{
	struct name_request request = { .names = mem_alloc(
						count, sizeof(struct name)) };
	struct blob **values = mem_alloc(count, sizeof(struct blob *));
	pmix_status_t status = PMIX_SUCCESS;

	for (size_t i = 0; status == PMIX_SUCCESS && i < count; i++) {
		if (is_directive(&info[i]))
			continue;
		if ((values[i] = encode_value(&info[i].value)))
			request.names[request.count++] = (struct name){
				.key = info[i].key,
				.value = values[i]->data,
				.value_len = values[i]->len,
			};
		else
			status = PMIX_ERR_PACK_FAILURE;
	}
	if (status == PMIX_SUCCESS)
		status = ask_hub(
			CALL_PUBLISH, proc, request, info, count,
			(struct reply){ .with_status = done, .arg = arg });
	else
		free(request.names);

	for (size_t i = 0; i < count; i++)
		blob_unref(values[i]);
	free(values);
	return status;
}

static struct name_request request_for(char **keys)
{
	struct name_request request = { 0 };

	while (keys && keys[request.count])
		request.count++;
	request.names = mem_alloc(request.count, sizeof(*request.names));
	for (uint32_t i = 0; i < request.count; i++)
		request.names[i].key = keys[i];
	return request;
}

/* PMIX_WAIT is a number of keys with 0 for all, or else a flag. */
static uint32_t keys_to_wait_for(const pmix_info_t *info, size_t count,
				 uint32_t key_count)
{
	const pmix_value_t *wait = info_find(info, count, PMIX_WAIT);
	int64_t number = info_number(info, count, PMIX_WAIT, 0);

	if (!wait || wait->type == PMIX_BOOL)
		return number ? key_count : 0;
	return number > 0 && number < key_count ? (uint32_t) number : key_count;
}

static pmix_status_t on_lookup(const pmix_proc_t *proc, char **keys,
			       const pmix_info_t info[], size_t count,
			       pmix_lookup_cbfunc_t done, void *arg)
{
	struct name_request request = request_for(keys);

	request.wait_for = keys_to_wait_for(info, count, request.count);
	return ask_hub(CALL_LOOKUP, proc, request, info, count,
		       (struct reply){ .with_data = done, .arg = arg });
}

static pmix_status_t on_unpublish(const pmix_proc_t *proc, char **keys,
				  const pmix_info_t info[], size_t count,
				  pmix_op_cbfunc_t done, void *arg)
{
	return ask_hub(CALL_UNPUBLISH, proc, request_for(keys), info, count,
		       (struct reply){ .with_status = done, .arg = arg });
}

void publish_install(pmix_server_module_t *module)
{
	module->publish = on_publish;
	module->lookup = on_lookup;
	module->unpublish = on_unpublish;
}
