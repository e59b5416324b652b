/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "hub/meet.h"

#include <string.h>

#include "common/map.h"
#include "common/party.h"

/* One job's part in a collective. */
struct share {
	TAILQ_ENTRY(share) entry, of_meet;
	struct meet *meet;
	struct caller caller;
	struct blob *call, *data;
	/* The list of the other jobs, within `call`. */
	struct reader others;
};

struct meet {
	uint8_t name[PARTY_NAME_BYTES];
	TAILQ_HEAD(, share) shares;
	uint32_t share_count;
};

struct meets {
	struct replier replier;
	bool (*is_running)(void *arg, const char *nspace);
	TAILQ_HEAD(, share) shares;
	struct map by_name, by_caller;
	size_t bytes;
	uint32_t next_context;
};

struct meets *meets_create(struct replier replier,
			   bool (*is_running)(void *arg, const char *nspace))
{
	struct meets *meets = mem_new(struct meets);

	meets->replier = replier;
	meets->is_running = is_running;
	TAILQ_INIT(&meets->shares);
	/* Downwards, away from the ids that an MPI library makes up itself. */
	meets->next_context = UINT32_MAX;
	return meets;
}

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
	blob_unref(share->data);
	free(share);
}

void meets_destroy(struct meets *meets)
{
	struct share *share, *next;

	TAILQ_FOREACH_SAFE (share, &meets->shares, entry, next)
		share_destroy(meets, share);
	free(meets);
}

static void answer(struct meets *meets, struct share *share, enum status status,
		   struct blob *body)
{
	meets->replier.reply(meets->replier.arg, &share->caller, status, body);
	share_destroy(meets, share);
}

static void complete(struct meets *meets, struct meet *meet)
{
	struct writer out = { 0 };
	struct share *share, *next;
	struct blob *body;

	put_u32(&out, meets->next_context--);
	TAILQ_FOREACH (share, &meet->shares, of_meet)
		put_raw(&out, share->data->data, share->data->len);
	body = blob_from_writer(&out);
	TAILQ_FOREACH_SAFE (share, &meet->shares, of_meet, next)
		answer(meets, share, STATUS_OK, body);
	blob_unref(body);
}

/* Reads the list of other jobs to its end. */
static bool others_are_running(const struct meets *meets, struct reader *in,
			       uint32_t *count)
{
	bool running = true;

	*count = get_count(in, WIRE_TEXT_MIN);
	for (uint32_t i = 0; i < *count; i++)
		running &= meets->is_running(meets->replier.arg, get_text(in));
	return running;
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
			answer(meets, share, STATUS_UNREACHABLE, NULL);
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

void meets_enter(struct meets *meets, const struct envelope *call)
{
	struct reader in = blob_reader(call->body);
	const void *name = get_raw(&in, PARTY_NAME_BYTES);
	struct reader others = in;
	uint32_t other_count;
	bool running = others_are_running(meets, &in, &other_count);
	struct share *share;

	meets_withdraw(meets, &call->from);
	if (in.failed || !running ||
	    meets->bytes + share_cost(call->body) > MEET_BYTES_MAX) {
		meets->replier.reply(meets->replier.arg, &call->from,
				     in.failed ? STATUS_BAD_REQUEST :
				     running   ? STATUS_LIMIT :
						 STATUS_UNREACHABLE,
				     NULL);
		return;
	}
	drop_earlier_share(meets, name, call->from.address.nspace);

	share = mem_new(struct share);
	*share = (struct share){
		.meet = meet_named(meets, name),
		.caller = call->from,
		.call = blob_ref(call->body),
		.data = blob_rest(call->body, &in),
		.others = others,
	};
	meets->bytes += share_cost(call->body);
	map_put(&meets->by_caller, &share->caller, sizeof(share->caller),
		share);
	TAILQ_INSERT_TAIL(&meets->shares, share, entry);
	TAILQ_INSERT_TAIL(&share->meet->shares, share, of_meet);
	if (++share->meet->share_count > other_count)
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
		struct reader others = share->others;
		uint32_t count;

		if (!strcmp(share->caller.address.nspace, nspace) ||
		    !others_are_running(meets, &others, &count))
			answer(meets, share, STATUS_UNREACHABLE, NULL);
	}
}
