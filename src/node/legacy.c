/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/legacy.h"

#include <string.h>

#include "util/timer.h"

/* A node that lacks a result soon holds up the others, so few can be lacking.
 */
#define BEQUESTS_MAX 64

/* A call to the head about one collective. */
struct errand {
	LIST_ENTRY(errand) entry;
	struct legacy *legacy;
	struct coll_id id;
	/* NULL for a claim. */
	struct blob *result;
	uint32_t call;
};

struct legacy {
	struct node *node;
	struct colls *colls;
	struct timer *ageing;
	LIST_HEAD(, errand) errands;
	bool is_offered;
};

static struct result_id result_id_of(const struct coll_id *id)
{
	struct result_id named = { .generation = id->generation };

	memcpy(named.name, id->name, sizeof(named.name));
	return named;
}

static struct errand *errand_create(struct legacy *legacy,
				    const struct coll_id *id,
				    struct blob *result)
{
	struct errand *errand = mem_new(struct errand);

	errand->legacy = legacy;
	errand->id = *id;
	errand->result = blob_ref(result);
	LIST_INSERT_HEAD(&legacy->errands, errand, entry);
	return errand;
}

static void errand_destroy(struct errand *errand)
{
	LIST_REMOVE(errand, entry);
	blob_unref(errand->result);
	free(errand);
}

static struct msg_bequest bequest_of(const struct errand *errand)
{
	return (struct msg_bequest){
		.id = result_id_of(&errand->id),
		.epoch = membership_epoch(errand->legacy->node->members),
	};
}

static void on_wanted(void *arg, const struct envelope *reply)
{
	const struct msg_flag *wanted = reply->message;
	struct errand *errand = arg;
	struct msg_bequest bequest = bequest_of(errand);

	bequest.data = errand->result->data;
	bequest.data_len = errand->result->len;
	if (wanted && wanted->is_set)
		rpc_tell(errand->legacy->node->rpc, NODE_HEAD, CALL_DEPOSIT,
			 &bequest);
	errand_destroy(errand);
}

static void bequeath(void *arg, const struct coll_id *id, struct blob *result)
{
	struct legacy *legacy = arg;
	struct msg_bequest bequest;
	struct errand *errand;

	if (result->len > BEQUEST_BYTES_MAX)
		return;
	errand = errand_create(legacy, id, result);
	bequest = bequest_of(errand);
	errand->call = rpc_call(legacy->node->rpc,
				&(struct rpc_request){
					.node = NODE_HEAD,
					REQUEST(CALL_BEQUEATH, &bequest),
					.reply = on_wanted,
					.arg = errand,
				});
}

bool legacy_hand_over(struct legacy *legacy)
{
	if (!legacy->is_offered)
		colls_kept(legacy->colls, BEQUESTS_MAX, bequeath, legacy);
	legacy->is_offered = true;
	return LIST_EMPTY(&legacy->errands);
}

static void on_claimed(void *arg, const struct envelope *reply)
{
	const struct msg_bytes *found = reply->message;
	struct blob *result =
		found ? blob_copy(found->data, found->data_len) : NULL;
	struct errand *errand = arg;

	colls_adopt(errand->legacy->colls, &errand->id, result);
	blob_unref(result);
	errand_destroy(errand);
}

void legacy_claim(struct legacy *legacy, const struct coll_id *id)
{
	struct errand *errand = errand_create(legacy, id, NULL);
	struct result_id wanted = result_id_of(id);

	errand->call = rpc_call(legacy->node->rpc,
				&(struct rpc_request){
					.node = NODE_HEAD,
					REQUEST(CALL_CLAIM, &wanted),
					.reply = on_claimed,
					.arg = errand,
				});
}

/* By then, whoever lacked a result has asked for it, or has timed out. */
static void age(void *arg)
{
	struct legacy *legacy = arg;

	colls_age(legacy->colls);
	timer_start(legacy->ageing,
		    SECONDS(node_timeout(legacy->node, 0)) +
			    step_silence_limit(legacy->node->step));
}

struct legacy *legacy_create(struct node *node, struct colls *colls)
{
	struct legacy *legacy = mem_new(struct legacy);

	legacy->node = node;
	legacy->colls = colls;
	legacy->ageing = timer_new(node->base, age, legacy);
	age(legacy);
	return legacy;
}

void legacy_destroy(struct legacy *legacy)
{
	struct errand *errand, *next;

	if (!legacy)
		return;
	for (errand = LIST_FIRST(&legacy->errands); errand; errand = next) {
		next = LIST_NEXT(errand, entry);
		rpc_cancel(legacy->node->rpc, errand->call);
		errand_destroy(errand);
	}
	timer_free(legacy->ageing);
	free(legacy);
}
