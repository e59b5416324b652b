/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All nodes offer the same results at once, so one at a time is asked to send.
 */
#include "recovery/saved_results.h"

#include "coll/result_store.h"
#include "util/map.h"

#define SAVED_RESULTS_BYTES_MAX (4 * HANDED_RESULT_BYTES_MAX)
#define TRANSFERS_MAX 65536

/* A result that is on its way here. */
struct transfer {
	TAILQ_ENTRY(transfer) entry;
	struct result_id id;
	uint32_t sender;
	/* Those that have offered it since. */
	struct caller *waiting;
	size_t waiting_count;
};

struct saved_results {
	struct rpc *rpc;
	struct membership *members;
	/* With their epochs: what was offered before a loss may not be what
	 * survivors have. */
	struct result_store *results;
	struct map by_id;
	TAILQ_HEAD(, transfer) transfers;
};

static void answer(const struct saved_results *saved_results,
		   const struct caller *caller, bool is_wanted)
{
	rpc_reply(saved_results->rpc, caller, CALL_OFFER_RESULT,
		  &(struct msg_flag){ is_wanted });
}

static void transfer_free(void *transfer)
{
	free(((struct transfer *) transfer)->waiting);
	free(transfer);
}

static void end_transfer(struct saved_results *saved_results,
			 struct transfer *transfer)
{
	while (transfer->waiting_count)
		answer(saved_results,
		       &transfer->waiting[--transfer->waiting_count], false);
	TAILQ_REMOVE(&saved_results->transfers, transfer, entry);
	transfer_free(map_remove(&saved_results->by_id, &transfer->id,
				 sizeof(transfer->id)));
}

static void on_handed_result(void *arg, const struct envelope *call)
{
	const struct msg_handed_result *handed_result = call->message;
	const struct result_id *id = &handed_result->id;
	struct saved_results *saved_results = arg;
	const struct stored_result *kept =
		result_store_find(saved_results->results, id, sizeof(*id));
	struct transfer *transfer =
		map_get(&saved_results->by_id, id, sizeof(*id));

	if (membership_has(saved_results->members, call->from.address.node,
			   FATE_LOST) ||
	    (kept && kept->version >= handed_result->epoch) ||
	    saved_results->by_id.count == TRANSFERS_MAX) {
		answer(saved_results, &call->from, false);
	} else if (transfer) {
		if (powerof2(transfer->waiting_count))
			transfer->waiting =
				mem_resize(transfer->waiting,
					   2 * transfer->waiting_count + 1,
					   sizeof(call->from));
		transfer->waiting[transfer->waiting_count++] = call->from;
	} else {
		result_store_forget(saved_results->results, id, sizeof(*id));
		transfer = mem_new(struct transfer);
		transfer->id = *id;
		transfer->sender = call->from.address.node;
		map_put(&saved_results->by_id, id, sizeof(*id), transfer);
		TAILQ_INSERT_TAIL(&saved_results->transfers, transfer, entry);
		answer(saved_results, &call->from, true);
	}
}

static void on_save(void *arg, const struct envelope *call)
{
	const struct msg_handed_result *handed_result = call->message;
	struct saved_results *saved_results = arg;
	struct transfer *transfer =
		map_get(&saved_results->by_id, &handed_result->id,
			sizeof(handed_result->id));
	struct blob *result;

	if (!transfer || transfer->sender != call->from.address.node)
		return;
	result = blob_copy(handed_result->data, handed_result->data_len);
	result_store_keep(saved_results->results, &handed_result->id,
			  sizeof(handed_result->id), handed_result->epoch,
			  result);
	blob_unref(result);
	end_transfer(saved_results, transfer);
}

static void on_fetch(void *arg, const struct envelope *call)
{
	const struct saved_results *saved_results = arg;
	const struct stored_result *kept =
		result_store_find(saved_results->results, call->message,
				  sizeof(struct result_id));

	if (kept)
		rpc_reply(saved_results->rpc, &call->from, CALL_FETCH_RESULT,
			  &(struct msg_bytes){ kept->data->data,
					       kept->data->len });
	else
		rpc_refuse(saved_results->rpc, &call->from, STATUS_NOT_FOUND);
}

static void ask_another(struct saved_results *saved_results,
			struct transfer *transfer)
{
	while (transfer->waiting_count) {
		struct caller next =
			transfer->waiting[--transfer->waiting_count];

		if (membership_has(saved_results->members, next.address.node,
				   FATE_LEFT | FATE_LOST))
			continue;
		transfer->sender = next.address.node;
		answer(saved_results, &next, true);
		return;
	}
	end_transfer(saved_results, transfer);
}

static void on_membership(void *arg, uint32_t node, enum fate fate)
{
	struct saved_results *saved_results = arg;
	struct transfer *transfer, *next;

	TAILQ_FOREACH_SAFE (transfer, &saved_results->transfers, entry, next)
		if (transfer->sender == node &&
		    fate & (FATE_LEFT | FATE_LOST | FATE_BANNED))
			ask_another(saved_results, transfer);
}

struct saved_results *saved_results_create(struct rpc *rpc,
					   struct membership *members)
{
	struct saved_results *saved_results = mem_new(struct saved_results);

	saved_results->rpc = rpc;
	saved_results->members = members;
	saved_results->results = result_store_create(SAVED_RESULTS_BYTES_MAX);
	TAILQ_INIT(&saved_results->transfers);
	membership_subscribe(members, on_membership, saved_results);
	rpc_serve(rpc, CALL_OFFER_RESULT, on_handed_result, saved_results);
	rpc_serve(rpc, CALL_SAVE_RESULT, on_save, saved_results);
	rpc_serve(rpc, CALL_FETCH_RESULT, on_fetch, saved_results);
	return saved_results;
}

void saved_results_destroy(struct saved_results *saved_results)
{
	if (!saved_results)
		return;
	map_clear(&saved_results->by_id, transfer_free);
	result_store_destroy(saved_results->results);
	free(saved_results);
}
