/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All nodes offer the same results at once, so one at a time is asked to send.
 */
#include "head/estate.h"

#include "util/map.h"

/* Past this, the oldest is forgotten. */
#define ESTATE_BYTES_MAX (4 * BEQUEST_BYTES_MAX)
#define ITEM_OVERHEAD 256

struct item {
	TAILQ_ENTRY(item) entry;
	struct result_id id;
	/* What was offered before a loss may not be what survivors have. */
	uint32_t epoch;
	struct blob *result;
	/* Until then: the node that was asked, and those that wait. */
	uint32_t sender;
	struct caller *waiting;
	size_t waiting_count;
};

struct estate {
	struct rpc *rpc;
	struct membership *members;
	struct map by_id;
	TAILQ_HEAD(, item) items;
	size_t bytes;
};

static void answer(const struct estate *estate, const struct caller *caller,
		   bool is_wanted)
{
	rpc_reply(estate->rpc, caller, CALL_BEQUEATH,
		  &(struct msg_flag){ is_wanted });
}

static void item_free(void *arg)
{
	struct item *item = arg;

	blob_unref(item->result);
	free(item->waiting);
	free(item);
}

static void release_waiting(const struct estate *estate, struct item *item)
{
	while (item->waiting_count)
		answer(estate, &item->waiting[--item->waiting_count], false);
}

static void forget(struct estate *estate, struct item *item)
{
	release_waiting(estate, item);
	estate->bytes -= ITEM_OVERHEAD + (item->result ? item->result->len : 0);
	TAILQ_REMOVE(&estate->items, item, entry);
	item_free(map_remove(&estate->by_id, &item->id, sizeof(item->id)));
}

static void take_room(struct estate *estate, size_t bytes)
{
	struct item *item, *next;

	estate->bytes += bytes;
	TAILQ_FOREACH_SAFE (item, &estate->items, entry, next) {
		if (estate->bytes <= ESTATE_BYTES_MAX)
			break;
		forget(estate, item);
	}
}

static struct item *find(const struct estate *estate,
			 const struct result_id *id)
{
	return map_get(&estate->by_id, id, sizeof(*id));
}

static void on_bequest(void *arg, const struct envelope *call)
{
	const struct msg_bequest *bequest = call->message;
	struct estate *estate = arg;
	struct item *item = find(estate, &bequest->id);

	if (membership_has(estate->members, call->from.address.node,
			   FATE_LOST) ||
	    (item && item->epoch >= bequest->epoch && item->result)) {
		answer(estate, &call->from, false);
		return;
	}
	if (item && !item->result) {
		if (powerof2(item->waiting_count))
			item->waiting = mem_resize(item->waiting,
						   2 * item->waiting_count + 1,
						   sizeof(call->from));
		item->waiting[item->waiting_count++] = call->from;
		return;
	}
	if (item)
		forget(estate, item);
	take_room(estate, ITEM_OVERHEAD);
	item = mem_new(struct item);
	item->id = bequest->id;
	item->sender = call->from.address.node;
	map_put(&estate->by_id, &item->id, sizeof(item->id), item);
	TAILQ_INSERT_TAIL(&estate->items, item, entry);
	answer(estate, &call->from, true);
}

static void on_deposit(void *arg, const struct envelope *call)
{
	const struct msg_bequest *bequest = call->message;
	struct estate *estate = arg;
	struct item *item = find(estate, &bequest->id);

	if (!item || item->result || item->sender != call->from.address.node)
		return;
	item->epoch = bequest->epoch;
	item->result = blob_copy(bequest->data, bequest->data_len);
	release_waiting(estate, item);
	take_room(estate, item->result->len);
}

static void on_claim(void *arg, const struct envelope *call)
{
	const struct estate *estate = arg;
	const struct item *item = find(estate, call->message);

	if (item && item->result)
		rpc_reply(estate->rpc, &call->from, CALL_CLAIM,
			  &(struct msg_bytes){ item->result->data,
					       item->result->len });
	else
		rpc_refuse(estate->rpc, &call->from, STATUS_NOT_FOUND);
}

static void ask_another(struct estate *estate, struct item *item)
{
	while (item->waiting_count) {
		struct caller next = item->waiting[--item->waiting_count];

		if (membership_has(estate->members, next.address.node,
				   FATE_LEFT | FATE_LOST))
			continue;
		item->sender = next.address.node;
		answer(estate, &next, true);
		return;
	}
	forget(estate, item);
}

static void on_membership(void *arg, uint32_t node, enum fate fate)
{
	struct estate *estate = arg;
	struct item *item, *next;

	TAILQ_FOREACH_SAFE (item, &estate->items, entry, next)
		if (!item->result && item->sender == node)
			ask_another(estate, item);
}

struct estate *estate_create(struct rpc *rpc, struct membership *members)
{
	struct estate *estate = mem_new(struct estate);

	estate->rpc = rpc;
	estate->members = members;
	TAILQ_INIT(&estate->items);
	membership_subscribe(members, on_membership, estate);
	rpc_serve(rpc, CALL_BEQUEATH, on_bequest, estate);
	rpc_serve(rpc, CALL_DEPOSIT, on_deposit, estate);
	rpc_serve(rpc, CALL_CLAIM, on_claim, estate);
	return estate;
}

void estate_destroy(struct estate *estate)
{
	if (estate)
		map_clear(&estate->by_id, item_free);
	free(estate);
}
