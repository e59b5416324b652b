/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the collective that a call or a message is for, holds offers that come
 * before it can take them, and makes the callbacks. Those wait in a queue until
 * the state is whole again, so they may call back in at no cost in stack.
 */
#include "coll/colls.h"

#include <errno.h>
#include <string.h>

#include "coll/coll.h"
#include "coll/history.h"
#include "util/log.h"

/* About what an offer costs to hold, beyond its bytes. */
#define HELD_OVERHEAD 512

struct held {
	TAILQ_ENTRY(held) link;
	struct coll_message message;
};

struct slot {
	TAILQ_ENTRY(slot) link;
	struct coll_id id;
	/* NULL until entered. */
	struct coll *coll;
	void *cookie;
	/* If it is the last: its name's history, in case it fails. */
	struct series *series;
	TAILQ_HEAD(, held) held;
};

struct notice {
	STAILQ_ENTRY(notice) link;
	bool is_gathered;
	void *cookie;
	enum coll_status status;
	struct blob *bytes;
};

struct colls {
	struct roster roster;
	struct history history;
	TAILQ_HEAD(, slot) slots;
	struct map slots_by_id;
	size_t open_count;
	size_t held_bytes;
	STAILQ_HEAD(, notice) notices;
	bool notifying;
};

struct colls *colls_create(uint32_t self, uint32_t node_count,
			   const struct colls_ops *ops, void *arg)
{
	struct colls *colls = mem_new(struct colls);

	colls->roster = (struct roster){
		.self = self,
		.node_count = node_count,
		.tuning = shape_default_tuning,
		.ops = *ops,
		.arg = arg,
	};
	TAILQ_INIT(&colls->slots);
	STAILQ_INIT(&colls->notices);
	return colls;
}

void colls_tune(struct colls *colls, const struct shape_tuning *tuning)
{
	colls->roster.tuning = *tuning;
}

static void notice_post(struct colls *colls, struct notice notice)
{
	struct notice *copy = mem_copy(&notice, sizeof(notice));

	STAILQ_INSERT_TAIL(&colls->notices, copy, link);
}

static void notify(struct colls *colls)
{
	const struct roster *roster = &colls->roster;
	struct notice *notice;

	if (colls->notifying)
		return;
	colls->notifying = true;
	while ((notice = STAILQ_FIRST(&colls->notices))) {
		STAILQ_REMOVE_HEAD(&colls->notices, link);
		if (notice->is_gathered)
			roster->ops.gathered(roster->arg, notice->cookie,
					     notice->bytes);
		else
			roster->ops.complete(roster->arg, notice->cookie,
					     notice->status, notice->bytes);
		blob_unref(notice->bytes);
		free(notice);
	}
	colls->notifying = false;
}

static struct slot *slot_find(const struct colls *colls,
			      const struct coll_id *id)
{
	return map_get(&colls->slots_by_id, id, sizeof(*id));
}

static struct slot *slot_obtain(struct colls *colls, const struct coll_id *id)
{
	struct slot *slot = slot_find(colls, id);

	if (slot)
		return slot;
	slot = mem_new(struct slot);
	slot->id = *id;
	TAILQ_INIT(&slot->held);
	TAILQ_INSERT_TAIL(&colls->slots, slot, link);
	map_put(&colls->slots_by_id, id, sizeof(*id), slot);
	return slot;
}

static size_t held_cost(const struct coll_message *message)
{
	return message->whole->len + HELD_OVERHEAD;
}

static void held_drop(struct colls *colls, struct slot *slot, struct held *held)
{
	TAILQ_REMOVE(&slot->held, held, link);
	colls->held_bytes -= held_cost(&held->message);
	blob_unref(held->message.whole);
	free(held);
}

static void slot_close(struct colls *colls, struct slot *slot,
		       enum coll_status status, struct blob *result)
{
	struct held *held, *next;

	if (slot->coll) {
		notice_post(colls,
			    (struct notice){ .cookie = slot->cookie,
					     .status = status,
					     .bytes = blob_ref(result) });
		colls->open_count--;
	}
	TAILQ_FOREACH_SAFE (held, &slot->held, link, next)
		held_drop(colls, slot, held);
	if (slot->series && status != COLL_OK)
		history_put_back(&colls->history, slot->id.name, slot->series);
	else
		free(slot->series);
	TAILQ_REMOVE(&colls->slots, slot, link);
	map_remove(&colls->slots_by_id, &slot->id, sizeof(slot->id));
	coll_destroy(slot->coll);
	free(slot);
}

static bool slot_takes(const struct slot *slot,
		       const struct coll_message *message)
{
	return slot && slot->coll &&
	       coll_is_in(slot->coll, message->header.epoch);
}

/* An offer made before the latest loss needs no collective to answer it. */
static bool refuse_if_stale(const struct colls *colls,
			    const struct coll_message *offer)
{
	struct coll_header retry = {
		.type = COLL_RETRY,
		.id = offer->header.id,
		.epoch = offer->header.epoch,
	};

	if (offer->header.epoch >= colls->roster.epoch)
		return false;
	roster_send(&colls->roster, offer->from, &retry, NULL);
	return true;
}

static void slot_replay(struct colls *colls, struct slot *slot)
{
	struct held *held, *next;

	TAILQ_FOREACH_SAFE (held, &slot->held, link, next) {
		const struct coll_message *offer = &held->message;

		if (slot_takes(slot, offer)) {
			if (coll_receive(slot->coll, offer))
				log_error("node %u made an offer out of turn",
					  offer->from);
		} else if (!refuse_if_stale(colls, offer)) {
			continue;
		}
		held_drop(colls, slot, held);
	}
}

/* Follows every change to a slot, and may free it. */
static void slot_settle(struct colls *colls, struct slot *slot)
{
	enum coll_status status;
	struct blob *bytes;

	if (!slot->coll) {
		slot_replay(colls, slot);
		if (TAILQ_EMPTY(&slot->held))
			slot_close(colls, slot, COLL_CANCELLED, NULL);
		return;
	}

	/* A child that has left may have made its offer first. */
	coll_follow_losses(slot->coll);
	slot_replay(colls, slot);
	coll_check_leavers(slot->coll);

	bytes = coll_take_gathered(slot->coll);
	if (bytes)
		notice_post(colls, (struct notice){ .is_gathered = true,
						    .cookie = slot->cookie,
						    .bytes = bytes });
	if (coll_outcome(slot->coll, &status, &bytes))
		slot_close(colls, slot, status, bytes);
}

void colls_destroy(struct colls *colls)
{
	struct slot *slot, *next;

	if (!colls)
		return;
	/* What a callback enters from here on ends at once. */
	roster_mark(&colls->roster, colls->roster.self, FATE_LOST);
	TAILQ_FOREACH_SAFE (slot, &colls->slots, link, next)
		slot_close(colls, slot, COLL_CANCELLED, NULL);
	notify(colls);
	history_clear(&colls->history);
	free(colls->roster.fates);
	free(colls);
}

void colls_enter(struct colls *colls, const struct coll_request *request,
		 struct coll_id *id)
{
	struct slot *slot;

	memmove(id->name, request->name, COLL_NAME_BYTES);
	history_enter(&colls->history, id);
	slot = slot_obtain(colls, id);
	slot->cookie = request->cookie;
	/* Now, as a node that finishes first may at once offer generation 0. */
	if (request->is_last && id->generation)
		slot->series = history_take(&colls->history, id->name);
	slot->coll = coll_create(&colls->roster, id, request);
	colls->open_count++;
	slot_settle(colls, slot);
	notify(colls);
}

void colls_release(struct colls *colls, const struct coll_id *id,
		   struct blob *result)
{
	struct slot *slot = slot_find(colls, id);

	if (!slot || !slot->coll)
		return;
	coll_release(slot->coll, result);
	slot_settle(colls, slot);
	notify(colls);
}

static int hold(struct colls *colls, const struct coll_message *offer)
{
	const struct shape_tuning *tuning = &colls->roster.tuning;
	struct slot *slot;
	struct held *held;

	if (offer->payload_len > tuning->eager_max)
		return -EPROTO;
	if (colls->held_bytes + held_cost(offer) > tuning->held_max)
		return -ENOBUFS;

	slot = slot_obtain(colls, &offer->header.id);
	held = mem_new(struct held);
	held->message = *offer;
	blob_ref(offer->whole);
	TAILQ_INSERT_TAIL(&slot->held, held, link);
	colls->held_bytes += held_cost(offer);
	return 0;
}

int colls_receive(struct colls *colls, uint32_t from, struct blob *message)
{
	const struct roster *roster = &colls->roster;
	struct coll_message got;
	struct slot *slot;
	int rc;

	if (from >= roster->node_count || from == roster->self ||
	    !coll_message_decode(&got, from, message))
		return -EPROTO;

	slot = slot_find(colls, &got.header.id);
	if (slot_takes(slot, &got)) {
		rc = coll_receive(slot->coll, &got);
		slot_settle(colls, slot);
		notify(colls);
		return rc;
	}

	/* Only an offer can be early; the rest outlived their attempt. */
	if (got.header.type != COLL_OFFER || refuse_if_stale(colls, &got))
		return 0;
	if (slot || history_is_ahead(&colls->history, &got.header.id))
		return hold(colls, &got);
	return 0;
}

void colls_cancel(struct colls *colls, const struct coll_id *id)
{
	struct coll_id cancelled = *id;
	struct slot *slot = slot_find(colls, id);

	if (slot)
		slot_close(colls, slot, COLL_CANCELLED, NULL);
	history_cancel(&colls->history, &cancelled);
	notify(colls);
}

void colls_forget(struct colls *colls, const uint8_t name[COLL_NAME_BYTES])
{
	free(history_take(&colls->history, name));
}

struct coll_id colls_next_id(const struct colls *colls,
			     const uint8_t name[COLL_NAME_BYTES])
{
	struct coll_id id = { 0 };

	memcpy(id.name, name, sizeof(id.name));
	id.generation = history_next(&colls->history, &id);
	return id;
}

bool colls_entered(const struct colls *colls, const struct coll_id *id)
{
	return history_entered(&colls->history, id);
}

void colls_awaited(const struct colls *colls, const struct coll_id *id,
		   void (*visit)(void *arg, uint32_t node), void *arg)
{
	const struct slot *slot = slot_find(colls, id);

	if (slot && slot->coll)
		coll_awaited(slot->coll, visit, arg);
}

static void mark(struct colls *colls, uint32_t node, enum fate fate)
{
	struct slot *slot, *next;

	if (!roster_mark(&colls->roster, node, fate))
		return;
	TAILQ_FOREACH_SAFE (slot, &colls->slots, link, next)
		slot_settle(colls, slot);
	notify(colls);
}

void colls_node_left(struct colls *colls, uint32_t node)
{
	mark(colls, node, FATE_LEFT);
}

void colls_node_lost(struct colls *colls, uint32_t node)
{
	mark(colls, node, FATE_LOST);
}

bool colls_needed(const struct colls *colls)
{
	const struct roster *roster = &colls->roster;

	/* A lost node cannot tell who has yet to hear of that. */
	return colls->open_count ||
	       (roster_has(roster, roster->self, FATE_LOST) &&
		roster->epoch < roster->node_count);
}

uint32_t *colls_neighbours(const struct colls *colls, size_t *count)
{
	const struct roster *roster = &colls->roster;

	return shape_neighbours(&roster->tuning, roster->node_count,
				roster->self, count);
}
