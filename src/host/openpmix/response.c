/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/response.h"

#include <string.h>
#include <sys/socket.h>

#include "host/openpmix/response_private.h"

void response_add(struct response *response, pmix_rank_t rank,
		  const struct blob *pairs)
{
	bool bare = response->form == RESPONSE_TO_REFRESH ||
		    (response->form == RESPONSE_TO_INIT &&
		     rank == PMIX_RANK_WILDCARD);
	struct writer part = { 0 };
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT };
	pmix_kval_t record = { .key = (char *) PMIX_PROC_BLOB,
			       .value = &value };
	pmix_proc_t proc = { .rank = rank };
	struct pair pair;

	if (!pairs)
		return;
	memcpy(proc.nspace, response->nspace,
	       strnlen(response->nspace, PMIX_MAX_NSLEN));
	if (response->form == RESPONSE_TO_GET)
		codec_put(response->codec, &part, &proc, PMIX_PROC);
	else if (!bare)
		codec_put(response->codec, &part, &rank, PMIX_PROC_RANK);
	for (struct reader in = blob_reader(pairs); pairs_next(&in, &pair);)
		codec_put_pair(response->codec, bare ? &response->bytes : &part,
			       &pair);

	value.data.bo = (pmix_byte_object_t){ (char *) part.data, part.len };
	if (response->form == RESPONSE_TO_GET)
		codec_put(response->codec, &response->bytes, &value.data.bo,
			  PMIX_BYTE_OBJECT);
	else if (!bare)
		codec_put(response->codec, &response->bytes, &record,
			  PMIX_KVAL);
	free(part.data);
}

void response_speak_of(struct response *response, const char *nspace)
{
	response->nspace = nspace;
}

void response_take(struct response *response, pmix_rank_t rank,
		   struct blob *pairs)
{
	response_add(response, rank, pairs);
	blob_unref(pairs);
}

/* All but that to an init start with a status, here of success. */
struct response *response_create(pmix_peer_t *peer, uint32_t tag,
				 enum response_form form)
{
	struct response *response = mem_new(struct response);
	const pmix_status_t success = PMIX_SUCCESS;

	PMIX_RETAIN(peer);
	*response = (struct response){ peer, tag, form, codec_of(peer),
				       .nspace = peer->nptr->nspace };
	if (form != RESPONSE_TO_INIT)
		codec_put(response->codec, &response->bytes, &success,
			  PMIX_STATUS);
	return response;
}

void response_destroy(struct response *response)
{
	PMIX_RELEASE(response->peer);
	free(response->bytes.data);
	free(response);
}

/*
 * OpenPMIx would wait for the socket to be writable, which takes two system
 * calls and a turn of the loop. So it gets only what the socket does not take
 * at once.
 */
static size_t send_at_once(const struct response *response)
{
	pmix_ptl_hdr_t header = {
		.pindex = (int32_t) htonl((uint32_t) pmix_globals.pindex),
		.tag = htonl(response->tag),
		.nbytes = htonl((uint32_t) response->bytes.len),
	};
	struct iovec parts[] = { { &header, sizeof(header) },
				 { response->bytes.data,
				   response->bytes.len } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	ssize_t sent = response->peer->send_msg ?
			       0 :
			       sendmsg(response->peer->sd, &message,
				       MSG_DONTWAIT | MSG_NOSIGNAL);

	return sent < 0 ? 0 : (size_t) sent;
}

/* Takes over the bytes, of which `sent` have gone, counting the header. */
static void queue_rest(struct response *response, size_t sent)
{
	pmix_buffer_t *buffer = PMIX_NEW(pmix_buffer_t);
	pmix_ptl_send_t *message;
	pmix_status_t status;

	buffer->type = response->codec.type;
	buffer->base_ptr = buffer->unpack_ptr = (char *) response->bytes.data;
	buffer->bytes_allocated = buffer->bytes_used = response->bytes.len;
	buffer->pack_ptr = buffer->base_ptr + buffer->bytes_used;
	response->bytes.data = NULL;
	PMIX_SERVER_QUEUE_REPLY(status, response->peer, response->tag, buffer);
	if (status != PMIX_SUCCESS)
		PMIX_RELEASE(buffer);
	if (status != PMIX_SUCCESS || !sent)
		return;
	message = response->peer->send_msg;
	if ((message->hdr_sent = sent >= sizeof(message->hdr))) {
		sent -= sizeof(message->hdr);
		message->sdptr = buffer->base_ptr;
		message->sdbytes = buffer->bytes_used;
	}
	message->sdptr += sent;
	message->sdbytes -= sent;
}

void response_send_as_is(struct response *response)
{
	size_t sent;

	if (response->peer->sd >= 0 && !response->peer->finalized &&
	    (sent = send_at_once(response)) <
		    sizeof(pmix_ptl_hdr_t) + response->bytes.len)
		queue_rest(response, sent);
	response_destroy(response);
}

void response_send(struct response *response, pmix_status_t status)
{
	if (status != PMIX_SUCCESS) {
		response->bytes.len = 0;
		codec_put(response->codec, &response->bytes, &status,
			  PMIX_STATUS);
	}
	response_send_as_is(response);
}

void response_send_status(pmix_peer_t *peer, uint32_t tag, pmix_status_t status)
{
	response_send(response_create(peer, tag, RESPONSE_TO_GET), status);
}

bool response_reader_shares(const struct response *response)
{
	return response->reads_dstore;
}

unsigned response_reader_major(const struct response *response)
{
	return response->peer->proc_type.major;
}
