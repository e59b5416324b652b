/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All nodes offer the same results at once, so one at a time is asked to send.
 */
#include "head/estate.h"

#include "coll/result_store.h"
#include "util/map.h"

#define ESTATE_BYTES_MAX (4 * BEQUEST_BYTES_MAX)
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

struct estate {
	struct rpc *rpc;
	struct membership *members;
	/* With their epochs: what was offered before a loss may not be what
	 * survivors have. */
	struct result_store *results;
	struct map by_id;
	TAILQ_HEAD(, transfer) transfers;
};

static void answer(const struct estate *estate, const struct caller *caller,
		   bool is_wanted)
{
	rpc_reply(estate->rpc, caller, CALL_BEQUEATH,
		  &(struct msg_flag){ is_wanted });
}

static void transfer_free(void *transfer)
{
	free(((struct transfer *) transfer)->waiting);
	free(transfer);
}

static void end_transfer(struct estate *estate, struct transfer *transfer)
{
	while (transfer->waiting_count)
		answer(estate, &transfer->waiting[--transfer->waiting_count],
		       false);
	TAILQ_REMOVE(&estate->transfers, transfer, entry);
	transfer_free(map_remove(&estate->by_id, &transfer->id,
				 sizeof(transfer->id)));
}

static void on_bequest(void *arg, const struct envelope *call)
{
	const struct msg_bequest *bequest = call->message;
	const struct result_id *id = &bequest->id;
	struct estate *estate = arg;
	const struct stored_result *kept =
		result_store_find(estate->results, id, sizeof(*id));
	struct transfer *transfer = map_get(&estate->by_id, id, sizeof(*id));

	if (membership_has(estate->members, call->from.address.node,
			   FATE_LOST) ||
	    (kept && kept->version >= bequest->epoch) ||
	    estate->by_id.count == TRANSFERS_MAX) {
		answer(estate, &call->from, false);
	} else if (transfer) {
		if (powerof2(transfer->waiting_count))
			transfer->waiting =
				mem_resize(transfer->waiting,
					   2 * transfer->waiting_count + 1,
					   sizeof(call->from));
		transfer->waiting[transfer->waiting_count++] = call->from;
	} else {
		result_store_forget(estate->results, id, sizeof(*id));
		transfer = mem_new(struct transfer);
		transfer->id = *id;
		transfer->sender = call->from.address.node;
		map_put(&estate->by_id, id, sizeof(*id), transfer);
		TAILQ_INSERT_TAIL(&estate->transfers, transfer, entry);
		answer(estate, &call->from, true);
	}
}

static void on_deposit(void *arg, const struct envelope *call)
{
	const struct msg_bequest *bequest = call->message;
	struct estate *estate = arg;
	struct transfer *transfer =
		map_get(&estate->by_id, &bequest->id, sizeof(bequest->id));
	struct blob *result;

	if (!transfer || transfer->sender != call->from.address.node)
		return;
	result = blob_copy(bequest->data, bequest->data_len);
	result_store_keep(estate->results, &bequest->id, sizeof(bequest->id),
			  bequest->epoch, result);
	blob_unref(result);
	end_transfer(estate, transfer);
}

static void on_claim(void *arg, const struct envelope *call)
{
	const struct estate *estate = arg;
	const struct stored_result *kept = result_store_find(
		estate->results, call->message, sizeof(struct result_id));

	if (kept)
		rpc_reply(estate->rpc, &call->from, CALL_CLAIM,
			  &(struct msg_bytes){ kept->data->data,
					       kept->data->len });
	else
		rpc_refuse(estate->rpc, &call->from, STATUS_NOT_FOUND);
}

static void ask_another(struct estate *estate, struct transfer *transfer)
{
	while (transfer->waiting_count) {
		struct caller next =
			transfer->waiting[--transfer->waiting_count];

		if (membership_has(estate->members, next.address.node,
				   FATE_LEFT | FATE_LOST))
			continue;
		transfer->sender = next.address.node;
		answer(estate, &next, true);
		return;
	}
	end_transfer(estate, transfer);
}

static void on_membership(void *arg, uint32_t node, enum fate fate)
{
	struct estate *estate = arg;
	struct transfer *transfer, *next;

	TAILQ_FOREACH_SAFE (transfer, &estate->transfers, entry, next)
		if (transfer->sender == node &&
		    fate & (FATE_LEFT | FATE_LOST | FATE_BANNED))
			ask_another(estate, transfer);
}

struct estate *estate_create(struct rpc *rpc, struct membership *members)
{
	struct estate *estate = mem_new(struct estate);

	estate->rpc = rpc;
	estate->members = members;
	estate->results = result_store_create(ESTATE_BYTES_MAX);
	TAILQ_INIT(&estate->transfers);
	membership_subscribe(members, on_membership, estate);
	rpc_serve(rpc, CALL_BEQUEATH, on_bequest, estate);
	rpc_serve(rpc, CALL_DEPOSIT, on_deposit, estate);
	rpc_serve(rpc, CALL_CLAIM, on_claim, estate);
	return estate;
}

void estate_destroy(struct estate *estate)
{
	if (!estate)
		return;
	map_clear(&estate->by_id, transfer_free);
	result_store_destroy(estate->results);
	free(estate);
}
