/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/cross_job_coll.h"

#include <stdio.h>
#include <string.h>

#include "coll/result_store.h"
#include "proto/messages.h"
#include "util/map.h"

/* One job's part in a collective. */
struct share {
	TAILQ_ENTRY(share) entry, of_cross_job_coll;
	struct cross_job_coll *cross_job_coll;
	struct caller caller;
	/* Its data lies within `call`. */
	struct msg_cross_job brought;
	struct blob *call;
};

struct cross_job_coll {
	uint8_t name[PROC_SET_NAME_BYTES];
	TAILQ_HEAD(, share) shares;
	uint32_t share_count;
};

struct cross_job_colls {
	struct rpc *rpc;
	bool (*is_running)(void *arg, const char *nspace);
	void *arg;
	TAILQ_HEAD(, share) shares;
	struct map by_name, by_caller;
	/* In recovery, the node that gets a reply may be lost before its job
	 * has it. */
	struct result_store *replies;
	size_t bytes;
	uint32_t next_context;
};

static size_t share_cost(const struct blob *call)
{
	return sizeof(struct share) + sizeof(struct cross_job_coll) + call->len;
}

static void share_destroy(struct cross_job_colls *cross_job_colls,
			  struct share *share)
{
	struct cross_job_coll *cross_job_coll = share->cross_job_coll;

	cross_job_colls->bytes -= share_cost(share->call);
	map_remove(&cross_job_colls->by_caller, &share->caller,
		   sizeof(share->caller));
	TAILQ_REMOVE(&cross_job_colls->shares, share, entry);
	TAILQ_REMOVE(&cross_job_coll->shares, share, of_cross_job_coll);
	if (!--cross_job_coll->share_count)
		free(map_remove(&cross_job_colls->by_name, cross_job_coll->name,
				sizeof(cross_job_coll->name)));
	blob_unref(share->call);
	free(share->brought.others);
	free(share);
}

void cross_job_colls_destroy(struct cross_job_colls *cross_job_colls)
{
	struct share *share, *next;

	TAILQ_FOREACH_SAFE (share, &cross_job_colls->shares, entry, next)
		share_destroy(cross_job_colls, share);
	result_store_destroy(cross_job_colls->replies);
	free(cross_job_colls);
}

static void fail(struct cross_job_colls *cross_job_colls, struct share *share)
{
	rpc_refuse(cross_job_colls->rpc, &share->caller, STATUS_UNREACHABLE);
	share_destroy(cross_job_colls, share);
}

struct reply_key {
	uint8_t name[PROC_SET_NAME_BYTES];
	char nspace[NSPACE_BYTES];
};

static struct reply_key key_of(const char *nspace,
			       const struct msg_cross_job *cross_job_coll)
{
	struct reply_key key = { 0 };

	memcpy(key.name, cross_job_coll->name, sizeof(key.name));
	(void) snprintf(key.nspace, sizeof(key.nspace), "%s", nspace);
	return key;
}

static void keep_reply(struct cross_job_colls *cross_job_colls,
		       const struct share *share, struct blob *reply)
{
	struct reply_key key =
		key_of(share->caller.address.nspace, &share->brought);

	if (share->brought.may_repeat && share->brought.other_count &&
	    reply->len <= HANDED_RESULT_BYTES_MAX)
		result_store_keep(cross_job_colls->replies, &key, sizeof(key),
				  share->brought.generation, reply);
}

static struct blob *past_reply(const struct cross_job_colls *cross_job_colls,
			       const char *nspace,
			       const struct msg_cross_job *cross_job_coll)
{
	struct reply_key key = key_of(nspace, cross_job_coll);
	const struct stored_result *kept =
		result_store_find(cross_job_colls->replies, &key, sizeof(key));

	return kept && kept->version == cross_job_coll->generation ?
		       kept->data :
		       NULL;
}

static void complete(struct cross_job_colls *cross_job_colls,
		     struct cross_job_coll *cross_job_coll)
{
	struct msg_cross_job_result met = {
		.context = cross_job_colls->next_context--,
		.shares = mem_alloc(cross_job_coll->share_count,
				    sizeof(*met.shares))
	};
	struct share *share, *next;
	struct blob *body;

	TAILQ_FOREACH (share, &cross_job_coll->shares, of_cross_job_coll)
		met.shares[met.count++] =
			(struct msg_bytes){ share->brought.data,
					    share->brought.data_len };
	body = blob_from_record(TYPE_OF(msg_cross_job_result), &met);
	free(met.shares);
	TAILQ_FOREACH_SAFE (share, &cross_job_coll->shares, of_cross_job_coll,
			    next) {
		keep_reply(cross_job_colls, share, body);
		rpc_answer(cross_job_colls->rpc, &share->caller, STATUS_OK,
			   body);
		share_destroy(cross_job_colls, share);
	}
	blob_unref(body);
}

static bool others_are_running(const struct cross_job_colls *cross_job_colls,
			       const struct msg_cross_job *brought)
{
	for (uint32_t i = 0; i < brought->other_count; i++)
		if (!cross_job_colls->is_running(cross_job_colls->arg,
						 brought->others[i]))
			return false;
	return true;
}

/* If a job's mediating node is lost, another brings the same share. */
static void drop_earlier_share(struct cross_job_colls *cross_job_colls,
			       const void *name, const char *nspace)
{
	struct cross_job_coll *cross_job_coll =
		map_get(&cross_job_colls->by_name, name, PROC_SET_NAME_BYTES);
	struct share *share;

	if (!cross_job_coll)
		return;
	TAILQ_FOREACH (share, &cross_job_coll->shares, of_cross_job_coll) {
		if (!strcmp(share->caller.address.nspace, nspace)) {
			fail(cross_job_colls, share);
			return;
		}
	}
}

static struct cross_job_coll *
cross_job_coll_named(struct cross_job_colls *cross_job_colls, const void *name)
{
	struct cross_job_coll *cross_job_coll =
		map_get(&cross_job_colls->by_name, name, PROC_SET_NAME_BYTES);

	if (!cross_job_coll) {
		cross_job_coll = mem_new(struct cross_job_coll);
		memcpy(cross_job_coll->name, name,
		       sizeof(cross_job_coll->name));
		TAILQ_INIT(&cross_job_coll->shares);
		map_put(&cross_job_colls->by_name, name, PROC_SET_NAME_BYTES,
			cross_job_coll);
	}
	return cross_job_coll;
}

static void on_cross_job(void *arg, const struct envelope *call)
{
	struct cross_job_colls *cross_job_colls = arg;
	struct msg_cross_job *brought = call->message;
	bool running = others_are_running(cross_job_colls, brought);
	struct blob *past =
		past_reply(cross_job_colls, call->from.address.nspace, brought);
	struct share *share;

	cross_job_colls_withdraw(cross_job_colls, &call->from);
	if (past) {
		rpc_answer(cross_job_colls->rpc, &call->from, STATUS_OK, past);
		return;
	}
	if (!running || cross_job_colls->bytes + share_cost(call->body) >
				CROSS_JOB_BYTES_MAX) {
		rpc_refuse(cross_job_colls->rpc, &call->from,
			   running ? STATUS_LIMIT : STATUS_UNREACHABLE);
		return;
	}
	drop_earlier_share(cross_job_colls, brought->name,
			   call->from.address.nspace);

	share = mem_new(struct share);
	*share = (struct share){
		.cross_job_coll =
			cross_job_coll_named(cross_job_colls, brought->name),
		.caller = call->from,
		.call = blob_ref(call->body),
		.brought = *brought,
	};
	brought->others = NULL;
	cross_job_colls->bytes += share_cost(call->body);
	map_put(&cross_job_colls->by_caller, &share->caller,
		sizeof(share->caller), share);
	TAILQ_INSERT_TAIL(&cross_job_colls->shares, share, entry);
	TAILQ_INSERT_TAIL(&share->cross_job_coll->shares, share,
			  of_cross_job_coll);
	if (++share->cross_job_coll->share_count > brought->other_count)
		complete(cross_job_colls, share->cross_job_coll);
}

void cross_job_colls_withdraw(struct cross_job_colls *cross_job_colls,
			      const struct caller *caller)
{
	struct share *share =
		map_get(&cross_job_colls->by_caller, caller, sizeof(*caller));

	if (share)
		share_destroy(cross_job_colls, share);
}

void cross_job_colls_job_ended(struct cross_job_colls *cross_job_colls,
			       const char *nspace)
{
	struct share *share, *next;

	TAILQ_FOREACH_SAFE (share, &cross_job_colls->shares, entry, next) {
		if (!strcmp(share->caller.address.nspace, nspace) ||
		    !others_are_running(cross_job_colls, &share->brought))
			fail(cross_job_colls, share);
	}
}

struct cross_job_colls *
cross_job_colls_create(struct rpc *rpc,
		       bool (*is_running)(void *arg, const char *nspace),
		       void *arg)
{
	struct cross_job_colls *cross_job_colls =
		mem_new(struct cross_job_colls);

	cross_job_colls->rpc = rpc;
	cross_job_colls->replies = result_store_create(HANDED_RESULT_BYTES_MAX);
	cross_job_colls->arg = arg;
	cross_job_colls->is_running = is_running;
	TAILQ_INIT(&cross_job_colls->shares);
	/* Downwards, away from the ids that an MPI library makes up itself. */
	cross_job_colls->next_context = UINT32_MAX;
	rpc_serve(rpc, CALL_CROSS_JOB, on_cross_job, cross_job_colls);
	return cross_job_colls;
}
