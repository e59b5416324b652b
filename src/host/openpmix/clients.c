/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/clients.h"

#include <string.h>

#include "host/openpmix/collective_wire_private.h"
#include "host/openpmix/receiver.h"
#include "host/openpmix/response_private.h"
#include "util/map.h"

/* The tag under which OpenPMIx takes all of its clients' requests. */
#define ANY_TAG UINT32_MAX
/* Clients have this command from release 5 on, whatever the server's. */
#define REFRESH_COMMAND 33

struct waiting_init {
	STAILQ_ENTRY(waiting_init) entry;
	struct response *response;
};

struct clients {
	pmix_proc_t job;
	const struct clients_ops *ops;
	void *arg;
	pmix_ptl_cbfunc_t usual_handler;
	/* What all ranks get at their start, as packed for the last. */
	struct response description;
	STAILQ_HEAD(, waiting_init) waiting;
	/* By a peer's index, until it has initialised. */
	struct map dstore_readers;
	/* By a peer's index, from then until another connects with it. */
	struct map receivers;
};

/* OpenPMIx gives its chooser of stores no argument of ours. */
static pmix_gds_base_assign_module_fn_t usual_chooser;
static bool last_chose_dstore;

/* OpenPMIx's own part, which it adapts to the client's release. */
static void add_job(struct clients *clients, struct response *response,
		    pmix_peer_t *peer)
{
	pmix_buffer_t *buffer = PMIX_NEW(pmix_buffer_t);
	pmix_rank_t size = 0;
	pmix_namespace_t *job =
		namespace_without_ranks(clients->job.nspace, &size);
	pmix_status_t status;

	PMIX_GDS_REGISTER_JOB_INFO(status, peer, buffer);
	(void) status;
	put_raw(&response->bytes, buffer->base_ptr, buffer->bytes_used);
	job->nprocs = size;
	if (job->jobbkt)
		PMIX_RELEASE(job->jobbkt);
	job->jobbkt = NULL;
	PMIX_RELEASE(buffer);
}

static void answer_init(struct clients *clients, struct response *response)
{
	struct response *common = &clients->description;
	pmix_peer_t *peer = response->peer;

	if (!codec_equals(common->codec, response->codec) ||
	    common->reads_dstore != response->reads_dstore) {
		common->peer = peer;
		common->nspace = clients->job.nspace;
		common->codec = response->codec;
		common->reads_dstore = response->reads_dstore;
		common->bytes.len = 0;
		add_job(clients, common, peer);
		clients->ops->describe_job(clients->arg, common);
	}
	put_raw(&response->bytes, common->bytes.data, common->bytes.len);
	clients->ops->describe_rank(clients->arg, response,
				    peer->info->pname.rank);
}

void clients_resume(void *arg)
{
	struct clients *clients = arg;
	struct waiting_init *init;

	while ((init = STAILQ_FIRST(&clients->waiting))) {
		STAILQ_REMOVE_HEAD(&clients->waiting, entry);
		answer_init(clients, init->response);
		free(init);
	}
}

static void serve_init(struct clients *clients, pmix_peer_t *peer, uint32_t tag)
{
	struct response *response =
		response_create(peer, tag, RESPONSE_TO_INIT);
	struct waiting_init *init;

	if (!map_get(&clients->receivers, &peer->index, sizeof(peer->index)))
		map_put(&clients->receivers, &peer->index, sizeof(peer->index),
			receiver_create(peer));
	response->reads_dstore = map_remove(&clients->dstore_readers,
					    &peer->index, sizeof(peer->index));
	if (clients->ops->may_initialise(clients->arg)) {
		answer_init(clients, response);
		return;
	}
	init = mem_new(struct waiting_init);
	init->response = response;
	STAILQ_INSERT_TAIL(&clients->waiting, init, entry);
}

/* The pairs of one scope, and the bytes of the commit that they came from. */
struct scope {
	struct blob *pairs;
	const char *bytes;
	size_t len;
};

/* Most ranks tell all the same, so the last scope's pairs may do again. */
static bool take_scope(struct codec codec, pmix_buffer_t *in,
		       struct scope *last)
{
	const char *bytes = in->unpack_ptr;
	struct writer pairs = { 0 };
	pmix_buffer_t part;
	size_t len;
	bool sound;

	PMIX_CONSTRUCT(&part, pmix_buffer_t);
	part.type = codec.type;
	sound = codec_take(codec, in, &part, PMIX_BUFFER);
	len = (size_t) (in->unpack_ptr - bytes);
	if (sound && (!last->pairs || len != last->len ||
		      memcmp(bytes, last->bytes, len) != 0)) {
		sound = codec_take_pairs(codec, &part, &pairs);
		blob_unref(last->pairs);
		*last = (struct scope){ blob_from_writer(&pairs), bytes, len };
	}
	PMIX_DESTRUCT(&part);
	return sound;
}

static void add_scope(struct blob **list, const struct scope *scope)
{
	struct blob *earlier = *list;

	*list = pairs_merge(earlier, scope->pairs);
	blob_unref(earlier);
}

static void serve_commit(struct clients *clients, pmix_peer_t *peer,
			 uint32_t tag, pmix_buffer_t *in)
{
	struct codec codec = codec_of(peer);
	struct blob *local = NULL, *remote = NULL;
	struct scope last = { 0 };
	bool sound = true;
	pmix_scope_t scope;

	while (codec_take(codec, in, &scope, PMIX_SCOPE) &&
	       (sound = take_scope(codec, in, &last))) {
		if (scope != PMIX_REMOTE)
			add_scope(&local, &last);
		if (scope != PMIX_LOCAL)
			add_scope(&remote, &last);
	}
	blob_unref(last.pairs);
	local = local ? local : blob_create(0);
	remote = remote ? remote : blob_create(0);
	if (sound)
		clients->ops->committed(clients->arg, peer->info->pname.rank,
					(uint32_t) peer->index, local, remote);
	response_send_status(peer, tag,
			     sound ? PMIX_SUCCESS : PMIX_ERR_UNPACK_FAILURE);
	blob_unref(local);
	blob_unref(remote);
}

/* Returns whether it has been taken. */
static bool serve_read(struct clients *clients, pmix_peer_t *peer, uint32_t tag,
		       pmix_buffer_t *in, enum response_form form)
{
	struct response *response = response_create(peer, tag, form);
	struct question question = { .asker = peer->info->pname.rank,
				     .is_refresh =
					     form == RESPONSE_TO_REFRESH };
	pmix_info_t *directives = NULL;
	char *nspace = NULL, *key = NULL;
	bool taken = codec_take(response->codec, in, &nspace, PMIX_STRING) &&
		     nspace &&
		     codec_take(response->codec, in, &question.proc.rank,
				PMIX_PROC_RANK) &&
		     (question.is_refresh ||
		      codec_take_directives(response->codec, in, &directives,
					    &question.directive_count));

	if (taken) {
		/* Clients before release 4 name no key. */
		codec_take(response->codec, in, &key, PMIX_STRING);
		memcpy(question.proc.nspace, nspace,
		       strnlen(nspace, PMIX_MAX_NSLEN));
		question.key = key;
		question.directives = directives;
		taken = clients->ops->asked(clients->arg, &question, response);
	}
	if (!taken)
		response_destroy(response);
	codec_free_directives(directives, question.directive_count);
	free(nspace);
	free(key);
	return taken;
}

/* `in` is a copy, so that OpenPMIx can read it from the start. */
static bool serve(struct clients *clients, pmix_peer_t *peer, uint32_t tag,
		  pmix_buffer_t in)
{
	pmix_cmd_t command = 0;

	if (!peer->info || strcmp(peer->nptr->nspace, clients->job.nspace) != 0)
		return false;
	if (tag == PMIX_PTL_TAG_HEARTBEAT) {
		clients->ops->heartbeat(clients->arg, peer->info->pname.rank);
		return true;
	}
	if (!codec_take(codec_of(peer), &in, &command, PMIX_COMMAND))
		return false;
	switch (command) {
	case PMIX_REQ_CMD:
		serve_init(clients, peer, tag);
		return true;
	case PMIX_COMMIT_CMD:
		serve_commit(clients, peer, tag, &in);
		return true;
	case PMIX_GETNB_CMD:
		return serve_read(clients, peer, tag, &in, RESPONSE_TO_GET);
	case REFRESH_COMMAND:
		return serve_read(clients, peer, tag, &in, RESPONSE_TO_REFRESH);
	default:
		return collective_wire_serve(peer, tag, command, &in,
					     clients->ops->collective,
					     clients->arg);
	}
}

static void on_request(pmix_peer_t *peer, pmix_ptl_hdr_t *header,
		       pmix_buffer_t *in, void *arg)
{
	struct clients *clients = arg;

	if (!serve(clients, peer, header->tag, *in))
		clients->usual_handler(peer, header, in, NULL);
}

/* A client names its store as it connects, but OpenPMIx keeps only its own. */
static pmix_status_t on_store_chosen(pmix_info_t *info, size_t count,
				     int *priority)
{
	last_chose_dstore = count && info->value.type == PMIX_STRING &&
			    info->value.data.string &&
			    !strcmp(info->value.data.string, "ds21");
	return usual_chooser(info, count, priority);
}

struct clients *clients_create(const char *nspace,
			       const struct clients_ops *ops, void *arg)
{
	struct clients *clients = mem_new(struct clients);
	pmix_gds_base_module_t *store = pmix_globals.mypeer->nptr->compat.gds;
	pmix_ptl_posted_recv_t *receiver;

	memcpy(clients->job.nspace, nspace, strnlen(nspace, PMIX_MAX_NSLEN));
	clients->ops = ops;
	clients->arg = arg;
	STAILQ_INIT(&clients->waiting);
	usual_chooser = store->assign_module;
	store->assign_module = on_store_chosen;
	PMIX_LIST_FOREACH (receiver, &pmix_ptl_base.posted_recvs,
			   pmix_ptl_posted_recv_t) {
		if (receiver->tag == ANY_TAG) {
			clients->usual_handler = receiver->cbfunc;
			receiver->cbfunc = on_request;
			receiver->cbdata = clients;
		}
	}
	return clients;
}

bool clients_is_connected(uint32_t connection)
{
	const pmix_peer_t *peer = pmix_pointer_array_get_item(
		&pmix_server_globals.clients, (int) connection);

	return peer && !peer->finalized && peer->sd >= 0;
}

int clients_connected(struct clients *clients, uint32_t rank,
		      uint32_t *connection)
{
	const pmix_pointer_array_t *peers = &pmix_server_globals.clients;

	for (int i = 0; i < peers->size; i++) {
		pmix_peer_t *peer = peers->addr[i];

		if (!peer || !peer->info || peer->info->pname.rank != rank ||
		    peer->info->peerid != i)
			continue;
		if (last_chose_dstore)
			map_put(&clients->dstore_readers, &i, sizeof(i), peer);
		else
			map_remove(&clients->dstore_readers, &i, sizeof(i));
		receiver_destroy(
			map_remove(&clients->receivers, &i, sizeof(i)));
		*connection = (uint32_t) i;
		return peer->sd;
	}
	return -1;
}

/* OpenPMIx books the files of a task's later programs to its first. */
void clients_clean_up(void)
{
	const pmix_pointer_array_t *peers = &pmix_server_globals.clients;

	for (int i = 0; i < peers->size; i++)
		if (peers->addr[i])
			pmix_execute_epilog(
				&((pmix_peer_t *) peers->addr[i])->epilog);
}
