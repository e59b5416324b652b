/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the collective that a call or a message is for, holds those that come
 * before it can take them, and makes the callbacks. Those wait in a queue until
 * the state is whole again, so they may call back in at no cost in stack.
 */
#include "coll/colls.h"

#include <errno.h>
#include <string.h>

#include "coll/coll.h"
#include "coll/history.h"
#include "coll/result_store.h"
#include "util/log.h"

#define RESULTS_BYTES_MAX ((size_t) 256 << 20)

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
	bool has_company;
	/* If it is the last: its name's history, in case it fails. */
	struct series *series;
	TAILQ_HEAD(, held) held;
};

enum notice_kind {
	NOTICE_COMPLETE,
	NOTICE_GATHERED,
	NOTICE_ORPHANED,
};

struct notice {
	STAILQ_ENTRY(notice) link;
	enum notice_kind kind;
	struct coll_id id;
	void *cookie;
	enum coll_status status;
	struct blob *bytes;
};

struct colls {
	struct coll_context coll_context;
	struct history history;
	/* The last of each name. A later one proves that all have the one
	 * before. */
	struct result_store *results;
	TAILQ_HEAD(, slot) slots;
	struct map slots_by_id;
	size_t open_count;
	size_t held_bytes;
	STAILQ_HEAD(, notice) notices;
	bool notifying;
};

void colls_tune(struct colls *colls, const struct tree_shape_tuning *tuning)
{
	colls->coll_context.tuning = *tuning;
}

static void notice_post(struct colls *colls, struct notice notice)
{
	struct notice *copy = mem_copy(&notice, sizeof(notice));

	STAILQ_INSERT_TAIL(&colls->notices, copy, link);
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
			    (struct notice){ .id = slot->id,
					     .cookie = slot->cookie,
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
	return slot && slot->coll && message->header.type != COLL_ASK &&
	       coll_is_in(slot->coll, message->header.epoch);
}

/* Its sender has begun anew, or will once it hears of the latest loss. */
static bool is_stale(const struct colls *colls,
		     const struct coll_message *message)
{
	return message->header.epoch <
	       membership_epoch(colls->coll_context.members);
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
		} else if (!is_stale(colls, offer)) {
			continue;
		}
		held_drop(colls, slot, held);
	}
}

static struct slot *slot_beside(const struct colls *colls, struct coll_id id,
				int distance)
{
	struct slot *slot;

	if (!coll_context_expects_losses(&colls->coll_context))
		return NULL;
	id.generation += (uint32_t) distance;
	slot = slot_find(colls, &id);
	return slot && slot->coll ? slot : NULL;
}

/* Those that have asked in our own epoch get it by that attempt's trees. */
static void slot_share(struct colls *colls, const struct slot *slot,
		       struct blob *result)
{
	const struct coll_context *coll_context = &colls->coll_context;
	const struct held *held;

	TAILQ_FOREACH (held, &slot->held, link)
		if (held->message.header.type == COLL_ASK &&
		    held->message.header.epoch >
			    membership_epoch(coll_context->members))
			coll_context_send_settled(coll_context,
						  held->message.from, &slot->id,
						  result);
	if (coll_context_expects_losses(coll_context) && slot->has_company)
		result_store_keep(colls->results, slot->id.name,
				  COLL_NAME_BYTES, slot->id.generation, result);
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

	/* One at a time, so that a result proves that all have the last. */
	if (!slot_beside(colls, slot->id, -1))
		coll_attempt(slot->coll);
	/* A child that has left may have made its offer first. */
	slot_replay(colls, slot);
	if (coll_becomes_orphan(slot->coll)) {
		if (coll_context_expects_losses(&colls->coll_context))
			notice_post(colls,
				    (struct notice){ .kind = NOTICE_ORPHANED,
						     .id = slot->id });
		else
			coll_adopt(slot->coll, NULL, MEMBERSHIP_HEAD);
	}

	bytes = coll_take_gathered(slot->coll);
	if (bytes)
		notice_post(colls, (struct notice){ .kind = NOTICE_GATHERED,
						    .cookie = slot->cookie,
						    .bytes = bytes });
	if (!coll_outcome(slot->coll, &status, &bytes))
		return;
	if (status == COLL_OK)
		slot_share(colls, slot, bytes);
	slot_close(colls, slot, status, bytes);
}

static void deliver(struct colls *colls, const struct notice *notice)
{
	const struct coll_context *coll_context = &colls->coll_context;
	struct slot *next;

	if (notice->kind == NOTICE_GATHERED) {
		coll_context->ops.gathered(coll_context->arg, notice->cookie,
					   notice->bytes);
	} else if (notice->kind == NOTICE_ORPHANED) {
		coll_context->ops.orphaned(coll_context->arg, &notice->id);
	} else {
		coll_context->ops.complete(coll_context->arg, notice->cookie,
					   notice->status, notice->bytes);
		if ((next = slot_beside(colls, notice->id, 1)))
			slot_settle(colls, next);
	}
}

static void notify(struct colls *colls)
{
	struct notice *notice;

	if (colls->notifying)
		return;
	colls->notifying = true;
	while ((notice = STAILQ_FIRST(&colls->notices))) {
		STAILQ_REMOVE_HEAD(&colls->notices, link);
		deliver(colls, notice);
		blob_unref(notice->bytes);
		free(notice);
	}
	colls->notifying = false;
}

static void on_membership(void *arg, uint32_t node, enum fate fate)
{
	struct colls *colls = arg;
	struct slot *slot, *next;

	TAILQ_FOREACH_SAFE (slot, &colls->slots, link, next)
		slot_settle(colls, slot);
	notify(colls);
}

struct colls *colls_create(uint32_t self, struct membership *members,
			   const struct colls_ops *ops, void *arg)
{
	struct colls *colls = mem_new(struct colls);

	colls->coll_context = (struct coll_context){
		.self = self,
		.node_count = membership_node_count(members),
		.members = members,
		.tuning = tree_shape_default_tuning,
		.ops = *ops,
		.arg = arg,
	};
	colls->results = result_store_create(RESULTS_BYTES_MAX);
	TAILQ_INIT(&colls->slots);
	STAILQ_INIT(&colls->notices);
	membership_subscribe(members, on_membership, colls);
	return colls;
}

void colls_destroy(struct colls *colls)
{
	struct slot *slot, *next;

	if (!colls)
		return;
	/* What a callback enters from here on ends at once. */
	colls->coll_context.is_closed = true;
	TAILQ_FOREACH_SAFE (slot, &colls->slots, link, next)
		slot_close(colls, slot, COLL_CANCELLED, NULL);
	notify(colls);
	history_clear(&colls->history);
	result_store_destroy(colls->results);
	free(colls);
}

void colls_enter(struct colls *colls, const struct coll_request *request,
		 struct coll_id *id)
{
	struct slot *slot;

	memmove(id->name, request->name, COLL_NAME_BYTES);
	history_enter(&colls->history, id);
	slot = slot_obtain(colls, id);
	/* Its name has started afresh before the earlier bearer has ended. */
	if (slot->coll) {
		notice_post(colls, (struct notice){ .id = *id,
						    .cookie = request->cookie,
						    .status = COLL_CANCELLED });
		notify(colls);
		return;
	}
	slot->cookie = request->cookie;
	slot->has_company =
		(request->nodes ? request->node_count :
				  colls->coll_context.node_count) > 1;
	/* Now, as a node that finishes first may at once offer generation 0. */
	if (request->is_last && id->generation &&
	    !coll_context_expects_losses(&colls->coll_context))
		slot->series = history_take(&colls->history, id->name);
	slot->coll = coll_create(&colls->coll_context, id, request);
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
	const struct tree_shape_tuning *tuning = &colls->coll_context.tuning;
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

static void adopt(struct colls *colls, const struct coll_id *id,
		  struct blob *result, uint32_t source)
{
	struct slot *slot = slot_find(colls, id);

	if (!slot || !slot->coll)
		return;
	coll_adopt(slot->coll, result, source);
	slot_settle(colls, slot);
	notify(colls);
}

void colls_adopt(struct colls *colls, const struct coll_id *id,
		 struct blob *result)
{
	adopt(colls, id, result, MEMBERSHIP_HEAD);
}

static struct blob *kept_result(const struct colls *colls,
				const struct coll_id *id)
{
	const struct stored_result *kept =
		result_store_find(colls->results, id->name, COLL_NAME_BYTES);

	return kept && kept->version == id->generation ? kept->data : NULL;
}

int colls_receive(struct colls *colls, uint32_t from, struct blob *message)
{
	const struct coll_context *coll_context = &colls->coll_context;
	struct coll_message got;
	struct slot *slot;
	struct blob *result;
	int rc;

	if (from >= coll_context->node_count || from == coll_context->self ||
	    !coll_message_decode(&got, from, message))
		return -EPROTO;
	/* Its result, if it has one, may not be the survivors'. */
	if (membership_has(coll_context->members, from, FATE_LOST))
		return 0;
	if (got.header.type == COLL_SETTLED) {
		result = coll_message_payload(&got);
		adopt(colls, &got.header.id, result, from);
		blob_unref(result);
		return 0;
	}
	if (got.header.type == COLL_ASK &&
	    (result = kept_result(colls, &got.header.id))) {
		coll_context_send_settled(coll_context, from, &got.header.id,
					  result);
		return 0;
	}

	slot = slot_find(colls, &got.header.id);
	if (slot_takes(slot, &got)) {
		rc = coll_receive(slot->coll, &got);
		slot_settle(colls, slot);
		notify(colls);
		return rc;
	}

	/* Only these can be early; the rest outlived their attempt. */
	if ((got.header.type != COLL_OFFER && got.header.type != COLL_ASK) ||
	    is_stale(colls, &got))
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
	result_store_forget(colls->results, name, COLL_NAME_BYTES);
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

bool colls_needed(const struct colls *colls)
{
	return colls->open_count;
}

void colls_age(struct colls *colls)
{
	result_store_age(colls->results);
}

void colls_kept(const struct colls *colls, size_t most, coll_result_f *visit,
		void *arg)
{
	for (const struct stored_result *kept = NULL;
	     most-- && (kept = result_store_next(colls->results, kept));) {
		struct coll_id id = { .generation = kept->version };

		memcpy(id.name, kept->key, sizeof(id.name));
		visit(arg, &id, kept->data);
	}
}

uint32_t *colls_neighbours(const struct colls *colls, size_t *count)
{
	const struct coll_context *coll_context = &colls->coll_context;

	return tree_shape_neighbours(&coll_context->tuning,
				     coll_context->node_count,
				     coll_context->self, count);
}
