/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "hub/meet.h"

#include <stdio.h>
#include <string.h>

#include "coll/result_store.h"
#include "proto/messages.h"
#include "util/map.h"

/* One job's part in a collective. */
struct share {
	TAILQ_ENTRY(share) entry, of_meet;
	struct meet *meet;
	struct caller caller;
	/* Its data lies within `call`. */
	struct msg_meet brought;
	struct blob *call;
};

struct meet {
	uint8_t name[PARTY_NAME_BYTES];
	TAILQ_HEAD(, share) shares;
	uint32_t share_count;
};

struct meets {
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
	return sizeof(struct share) + sizeof(struct meet) + call->len;
}

static void share_destroy(struct meets *meets, struct share *share)
{
	struct meet *meet = share->meet;

	meets->bytes -= share_cost(share->call);
	map_remove(&meets->by_caller, &share->caller, sizeof(share->caller));
	TAILQ_REMOVE(&meets->shares, share, entry);
	TAILQ_REMOVE(&meet->shares, share, of_meet);
	if (!--meet->share_count)
		free(map_remove(&meets->by_name, meet->name,
				sizeof(meet->name)));
	blob_unref(share->call);
	free(share->brought.others);
	free(share);
}

void meets_destroy(struct meets *meets)
{
	struct share *share, *next;

	TAILQ_FOREACH_SAFE (share, &meets->shares, entry, next)
		share_destroy(meets, share);
	result_store_destroy(meets->replies);
	free(meets);
}

static void fail(struct meets *meets, struct share *share)
{
	rpc_refuse(meets->rpc, &share->caller, STATUS_UNREACHABLE);
	share_destroy(meets, share);
}

struct reply_key {
	uint8_t name[PARTY_NAME_BYTES];
	char nspace[NSPACE_BYTES];
};

static struct reply_key key_of(const char *nspace, const struct msg_meet *meet)
{
	struct reply_key key = { 0 };

	memcpy(key.name, meet->name, sizeof(key.name));
	(void) snprintf(key.nspace, sizeof(key.nspace), "%s", nspace);
	return key;
}

static void keep_reply(struct meets *meets, const struct share *share,
		       struct blob *reply)
{
	struct reply_key key =
		key_of(share->caller.address.nspace, &share->brought);

	if (share->brought.may_repeat && share->brought.other_count &&
	    reply->len <= BEQUEST_BYTES_MAX)
		result_store_keep(meets->replies, &key, sizeof(key),
				  share->brought.generation, reply);
}

static struct blob *past_reply(const struct meets *meets, const char *nspace,
			       const struct msg_meet *meet)
{
	struct reply_key key = key_of(nspace, meet);
	const struct stored_result *kept =
		result_store_find(meets->replies, &key, sizeof(key));

	return kept && kept->version == meet->generation ? kept->data : NULL;
}

static void complete(struct meets *meets, struct meet *meet)
{
	struct msg_met met = { .context = meets->next_context--,
			       .shares = mem_alloc(meet->share_count,
						   sizeof(*met.shares)) };
	struct share *share, *next;
	struct blob *body;

	TAILQ_FOREACH (share, &meet->shares, of_meet)
		met.shares[met.count++] =
			(struct msg_bytes){ share->brought.data,
					    share->brought.data_len };
	body = blob_from_record(TYPE_OF(msg_met), &met);
	free(met.shares);
	TAILQ_FOREACH_SAFE (share, &meet->shares, of_meet, next) {
		keep_reply(meets, share, body);
		rpc_answer(meets->rpc, &share->caller, STATUS_OK, body);
		share_destroy(meets, share);
	}
	blob_unref(body);
}

static bool others_are_running(const struct meets *meets,
			       const struct msg_meet *brought)
{
	for (uint32_t i = 0; i < brought->other_count; i++)
		if (!meets->is_running(meets->arg, brought->others[i]))
			return false;
	return true;
}

/* If a job's mediating node is lost, another brings the same share. */
static void drop_earlier_share(struct meets *meets, const void *name,
			       const char *nspace)
{
	struct meet *meet = map_get(&meets->by_name, name, PARTY_NAME_BYTES);
	struct share *share;

	if (!meet)
		return;
	TAILQ_FOREACH (share, &meet->shares, of_meet) {
		if (!strcmp(share->caller.address.nspace, nspace)) {
			fail(meets, share);
			return;
		}
	}
}

static struct meet *meet_named(struct meets *meets, const void *name)
{
	struct meet *meet = map_get(&meets->by_name, name, PARTY_NAME_BYTES);

	if (!meet) {
		meet = mem_new(struct meet);
		memcpy(meet->name, name, sizeof(meet->name));
		TAILQ_INIT(&meet->shares);
		map_put(&meets->by_name, name, PARTY_NAME_BYTES, meet);
	}
	return meet;
}

static void on_meet(void *arg, const struct envelope *call)
{
	struct meets *meets = arg;
	struct msg_meet *brought = call->message;
	bool running = others_are_running(meets, brought);
	struct blob *past =
		past_reply(meets, call->from.address.nspace, brought);
	struct share *share;

	meets_withdraw(meets, &call->from);
	if (past) {
		rpc_answer(meets->rpc, &call->from, STATUS_OK, past);
		return;
	}
	if (!running ||
	    meets->bytes + share_cost(call->body) > MEET_BYTES_MAX) {
		rpc_refuse(meets->rpc, &call->from,
			   running ? STATUS_LIMIT : STATUS_UNREACHABLE);
		return;
	}
	drop_earlier_share(meets, brought->name, call->from.address.nspace);

	share = mem_new(struct share);
	*share = (struct share){
		.meet = meet_named(meets, brought->name),
		.caller = call->from,
		.call = blob_ref(call->body),
		.brought = *brought,
	};
	brought->others = NULL;
	meets->bytes += share_cost(call->body);
	map_put(&meets->by_caller, &share->caller, sizeof(share->caller),
		share);
	TAILQ_INSERT_TAIL(&meets->shares, share, entry);
	TAILQ_INSERT_TAIL(&share->meet->shares, share, of_meet);
	if (++share->meet->share_count > brought->other_count)
		complete(meets, share->meet);
}

void meets_withdraw(struct meets *meets, const struct caller *caller)
{
	struct share *share =
		map_get(&meets->by_caller, caller, sizeof(*caller));

	if (share)
		share_destroy(meets, share);
}

void meets_job_ended(struct meets *meets, const char *nspace)
{
	struct share *share, *next;

	TAILQ_FOREACH_SAFE (share, &meets->shares, entry, next) {
		if (!strcmp(share->caller.address.nspace, nspace) ||
		    !others_are_running(meets, &share->brought))
			fail(meets, share);
	}
}

struct meets *meets_create(struct rpc *rpc,
			   bool (*is_running)(void *arg, const char *nspace),
			   void *arg)
{
	struct meets *meets = mem_new(struct meets);

	meets->rpc = rpc;
	meets->replies = result_store_create(BEQUEST_BYTES_MAX);
	meets->arg = arg;
	meets->is_running = is_running;
	TAILQ_INIT(&meets->shares);
	/* Downwards, away from the ids that an MPI library makes up itself. */
	meets->next_context = UINT32_MAX;
	rpc_serve(rpc, CALL_MEET, on_meet, meets);
	return meets;
}
