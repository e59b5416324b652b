/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * With the hash store, a rank's first read of each other rank is a round trip
 * to us. But a reply may hold the data of any number of ranks. So we look at
 * reads before OpenPMIx does, and answer those of a scan with what it will ask
 * for next. We also answer a refresh of a rank on this node, which OpenPMIx 4.2
 * would leave empty.
 */
#include <string.h>

#include "host/private_api.h"

#include "host/infos.h"
#include "host/internals.h"
#include "host/scan.h"
#include "host/server.h"

/* Beyond this, a round trip costs little beside the bytes. */
#define REPLY_BYTES_ENOUGH ((size_t) 256 << 10)
/* The tag under which OpenPMIx takes all of its clients' requests. */
#define ANY_TAG UINT32_MAX
#define DIRECTIVES_MAX 4

struct request {
	pmix_peer_t *peer;
	char *nspace, *key;
	pmix_rank_t rank;
	bool is_refresh;
};

/* By local rank. */
static struct scan *scans;
static pmix_ptl_cbfunc_t usual_handler;
/* Set while OpenPMIx looks a rank's data up for it. */
static pmix_buffer_t *growing_reply;

static bool take(pmix_peer_t *peer, pmix_buffer_t *in, void *item,
		 pmix_data_type_t type)
{
	pmix_status_t status;
	int32_t count = 1;

	PMIX_BFROPS_UNPACK(status, peer, in, item, &count, type);
	return status == PMIX_SUCCESS;
}

static bool add(pmix_peer_t *peer, pmix_buffer_t *out, const void *item,
		pmix_data_type_t type)
{
	pmix_status_t status;

	PMIX_BFROPS_PACK(status, peer, out, item, 1, type);
	return status == PMIX_SUCCESS;
}

/* False if one of them narrows what is asked for. */
static bool take_directives(struct request *request, pmix_buffer_t *in)
{
	pmix_info_t info[DIRECTIVES_MAX] = { 0 };
	pmix_status_t status = PMIX_SUCCESS;
	size_t count = 0;
	int32_t taken;
	bool plain;

	if (!take(request->peer, in, &count, PMIX_SIZE) ||
	    count > DIRECTIVES_MAX)
		return false;
	if ((taken = (int32_t) count))
		PMIX_BFROPS_UNPACK(status, request->peer, in, info, &taken,
				   PMIX_INFO);
	plain = status == PMIX_SUCCESS;
	request->is_refresh =
		plain && info_flag(info, count, PMIX_GET_REFRESH_CACHE);
	for (size_t i = 0; i < count; i++) {
		plain &= info_is(&info[i], PMIX_IMMEDIATE) ||
			 info_is(&info[i], PMIX_OPTIONAL) ||
			 info_is(&info[i], PMIX_TIMEOUT) ||
			 info_is(&info[i], PMIX_GET_REFRESH_CACHE);
		PMIx_Value_destruct(&info[i].value);
	}
	return plain;
}

/* Whether it is a plain read of what a rank of our job has put. */
static bool request_parse(struct request *request, pmix_buffer_t in)
{
	const struct job *job = server.node->job;
	pmix_peer_t *peer = request->peer;
	pmix_cmd_t command = 0;

	if (!take(peer, &in, &command, PMIX_COMMAND) ||
	    command != PMIX_GETNB_CMD ||
	    !take(peer, &in, &request->nspace, PMIX_STRING) ||
	    !take(peer, &in, &request->rank, PMIX_PROC_RANK) ||
	    !take_directives(request, &in) ||
	    !take(peer, &in, &request->key, PMIX_STRING))
		return false;
	return request->nspace && !strcmp(request->nspace, job->nspace) &&
	       request->rank < job->rank_count && request->key &&
	       !PMIX_CHECK_RESERVED_KEY(request->key);
}

static void on_data(pmix_status_t status, const char *data, size_t len,
		    void *arg, pmix_release_cbfunc_t release, void *release_arg)
{
	const pmix_server_caddy_t *caddy = arg;

	if (growing_reply && status == PMIX_SUCCESS && len) {
		pmix_buffer_t part = {
			.type = growing_reply->type,
			.base_ptr = (char *) data,
			.unpack_ptr = (char *) data,
			.pack_ptr = (char *) data + len,
			.bytes_used = len,
		};

		PMIX_BFROPS_COPY_PAYLOAD(status, caddy->peer, growing_reply,
					 &part);
	}
	if (release)
		release(release_arg);
}

/* Ask OpenPMIx as the client would. False unless `rank` has the key by now. */
static bool add_data_of(const struct request *request, pmix_rank_t rank,
			pmix_buffer_t *reply)
{
	static const pmix_info_t immediate = {
		.key = PMIX_IMMEDIATE,
		.value = { .type = PMIX_BOOL, .data.flag = true },
	};
	pmix_buffer_t *question = PMIX_NEW(pmix_buffer_t);
	size_t one = 1, before = reply->bytes_used;
	pmix_peer_t *peer = request->peer;
	/* Its class is not exported, but nothing keeps an immediate request. */
	pmix_server_caddy_t caddy = { .peer = peer };

	growing_reply = reply;
	if (add(peer, question, &request->nspace, PMIX_STRING) &&
	    add(peer, question, &rank, PMIX_PROC_RANK) &&
	    add(peer, question, &one, PMIX_SIZE) &&
	    add(peer, question, &immediate, PMIX_INFO) &&
	    add(peer, question, &request->key, PMIX_STRING))
		pmix_server_get(question, on_data, &caddy);
	free(caddy.info);
#if PMIX_VERSION_MAJOR >= 7
	free(caddy.key);
#endif
	growing_reply = NULL;
	PMIX_RELEASE(question);
	return reply->bytes_used > before;
}

/* NULL if the data is not here yet. */
static pmix_buffer_t *start_reply(const struct request *request)
{
	const pmix_status_t success = PMIX_SUCCESS;
	pmix_buffer_t *reply = PMIX_NEW(pmix_buffer_t);

	if (add(request->peer, reply, &success, PMIX_STATUS) &&
	    add_data_of(request, request->rank, reply))
		return reply;
	PMIX_RELEASE(reply);
	return NULL;
}

/* NULL if it is left to OpenPMIx. */
static pmix_buffer_t *compose_reply(const struct request *request,
				    struct scan *scan)
{
	uint32_t allowance, rank;
	pmix_buffer_t *reply;

	/* OpenPMIx 4.2 would send nothing, as if the store were shared. */
	if (request->is_refresh)
		return node_rank(server.node, request->rank) ?
			       start_reply(request) :
			       NULL;

	/* OpenPMIx 4.2 does not know how later releases ask for a refresh. */
	if (PMIX_VERSION_MAJOR < 5 &&
	    PMIX_PEER_MAJOR_VERSION(request->peer) >= 5)
		return NULL;
	scan_note(scan, request->rank);
	allowance = scan_allowance(scan);
	if (!allowance || !(reply = start_reply(request)))
		return NULL;
	while (allowance-- && reply->bytes_used < REPLY_BYTES_ENOUGH &&
	       scan_next(scan, &rank) && add_data_of(request, rank, reply))
		scan_note(scan, rank);
	return reply;
}

static void on_request(pmix_peer_t *peer, pmix_ptl_hdr_t *header,
		       pmix_buffer_t *in, void *arg)
{
	struct request request = { .peer = peer };
	const struct node *node = server.node;
	const struct rank *reader = node_rank(node, peer->info->pname.rank);
	pmix_buffer_t *reply = NULL;
	pmix_status_t status;

	if (reader && request_parse(&request, *in))
		reply = compose_reply(&request, &scans[reader - node->ranks]);
	free(request.nspace);
	free(request.key);
	if (!reply) {
		usual_handler(peer, header, in, arg);
		return;
	}
	PMIX_SERVER_QUEUE_REPLY(status, peer, header->tag, reply);
	if (status != PMIX_SUCCESS)
		PMIX_RELEASE(reply);
}

void reads_attach(void)
{
	const struct node *node = server.node;
	pmix_ptl_posted_recv_t *receiver;

	if (!internals_match())
		return;
	scans = mem_alloc(node->rank_count, sizeof(*scans));
	for (uint32_t i = 0; i < node->rank_count; i++)
		scans[i] = (struct scan){ .job = node->job,
					  .reader = node->ranks[i].rank };
	PMIX_LIST_FOREACH (receiver, &pmix_ptl_base.posted_recvs,
			   pmix_ptl_posted_recv_t) {
		if (receiver->tag == ANY_TAG) {
			usual_handler = receiver->cbfunc;
			receiver->cbfunc = on_request;
		}
	}
}
