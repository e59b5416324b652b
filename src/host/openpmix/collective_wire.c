/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Requests are alike in all releases, but the answer to a construct is not:
 *
 * - Up to 4.2.3: the status and the context id.
 * - Up to 5: the status, the members and the context id.
 * - From 6 on: the status, the members, a flag and the context id. Then follow
 *   the members' infos, which 6.0 leaves unread.
 */
#include "host/openpmix/collective_wire.h"

#include "host/openpmix/collective_wire_private.h"
#include "host/openpmix/response_private.h"

#define NEWEST_KNOWN_MAJOR 7

static bool is_before(const pmix_peer_t *peer, unsigned major, unsigned minor,
		      unsigned release)
{
	const pmix_proc_type_t *own = &peer->proc_type;

	return own->major != major ? own->major < major :
	       own->minor != minor ? own->minor < minor :
				     own->release < release;
}

static bool kind_of(pmix_cmd_t command, enum proc_set_kind *kind)
{
	static const pmix_cmd_t commands[] = {
		[PROC_SET_FENCE] = PMIX_FENCENB_CMD,
		[PROC_SET_CONNECT] = PMIX_CONNECTNB_CMD,
		[PROC_SET_DISCONNECT] = PMIX_DISCONNECTNB_CMD,
		[PROC_SET_GROUP_CONSTRUCT] = PMIX_GROUP_CONSTRUCT_CMD,
		[PROC_SET_GROUP_DESTRUCT] = PMIX_GROUP_DESTRUCT_CMD,
	};

	for (*kind = 0; *kind < ARRAY_SIZE(commands); (*kind)++)
		if (commands[*kind] == command)
			return true;
	return false;
}

static bool take_procs(struct codec codec, pmix_buffer_t *in,
		       struct collective_request *request)
{
	size_t wanted = 0;
	int32_t taken;

	if (!codec_take(codec, in, &wanted, PMIX_SIZE) ||
	    wanted > MIN((size_t) (in->pack_ptr - in->unpack_ptr), INT32_MAX))
		return false;
	if (!(taken = (int32_t) wanted))
		return true;
	request->procs = mem_alloc(wanted, sizeof(*request->procs));
	request->proc_count = wanted;
	return codec.module->unpack(in, request->procs, &taken, PMIX_PROC) ==
	       PMIX_SUCCESS;
}

static bool take_request(const pmix_peer_t *peer, pmix_buffer_t *in,
			 struct collective_request *request)
{
	struct codec codec = codec_of(peer);
	bool destructs = request->kind == PROC_SET_GROUP_DESTRUCT;

	if ((destructs || request->kind == PROC_SET_GROUP_CONSTRUCT) &&
	    !(codec_take(codec, in, &request->group, PMIX_STRING) &&
	      request->group))
		return false;
	return ((destructs && is_before(peer, 4, 2, 4)) ||
		take_procs(codec, in, request)) &&
	       codec_take_directives(codec, in, &request->directives,
				     &request->directive_count);
}

bool collective_wire_serve(
	pmix_peer_t *peer, uint32_t tag, pmix_cmd_t command, pmix_buffer_t *in,
	void (*serve)(void *arg, const struct collective_request *request,
		      struct response *response),
	void *arg)
{
	struct collective_request request = { .rank = peer->info->pname.rank,
					      .connection =
						      (uint32_t) peer->index };

	if (!kind_of(command, &request.kind))
		return false;
	if (take_request(peer, in, &request))
		serve(arg, &request,
		      response_create(peer, tag, RESPONSE_TO_GET));
	else
		response_send_status(peer, tag, PMIX_ERR_UNPACK_FAILURE);
	codec_free_directives(request.directives, request.directive_count);
	free(request.procs);
	free(request.group);
	return true;
}

char *response_unknown_release(const struct response *response)
{
	const pmix_proc_type_t *type = &response->peer->proc_type;

	return type->major <= NEWEST_KNOWN_MAJOR ?
		       NULL :
		       mem_printf("%u.%u.%u", type->major, type->minor,
				  type->release);
}

static bool put_outcome(struct response *response,
			const struct group_result *result)
{
	const bool is_recent = response->peer->proc_type.major >= 6;
	struct writer *out = &response->bytes;
	struct codec codec = response->codec;
	bool sound = true;

	if (is_recent)
		codec_put(codec, out, &(bool){ true }, PMIX_BOOL);
	codec_put(codec, out, &result->context, PMIX_SIZE);
	if (is_recent)
		codec_put(codec, out, &result->info_count, PMIX_SIZE);
	for (size_t i = 0; is_recent && i < result->info_count; i++)
		sound &= codec_put(codec, out, &result->infos[i], PMIX_INFO);
	return sound;
}

void response_send_group(struct response *response, pmix_status_t status,
			 const struct group_result *result)
{
	struct writer *out = &response->bytes;
	struct codec codec = response->codec;

	/* Release 5 notes even a group that failed, and needs its members
	 * later. */
	out->len = 0;
	codec_put(codec, out, &status, PMIX_STATUS);
	if (!is_before(response->peer, 4, 2, 4)) {
		codec_put(codec, out, &result->member_count, PMIX_SIZE);
		codec_put_many(codec, out, result->members,
			       result->member_count, PMIX_PROC);
	}
	if (status == PMIX_SUCCESS && !put_outcome(response, result))
		response_send(response, PMIX_ERR_PACK_FAILURE);
	else
		response_send_as_is(response);
}
