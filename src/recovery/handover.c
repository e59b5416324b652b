/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "recovery/handover.h"

#include <string.h>

#include "util/timer.h"

/* A node that lacks a result soon holds up the others, so few can be lacking.
 */
#define HANDED_RESULTS_MAX 64

/* A call to the head about one collective. */
struct pending_call {
	LIST_ENTRY(pending_call) entry;
	struct handover *handover;
	struct coll_id id;
	/* NULL for a claim. */
	struct blob *result;
	uint32_t call;
};

struct handover {
	struct node *node;
	struct colls *colls;
	struct timer *ageing;
	LIST_HEAD(, pending_call) pending_calls;
	bool is_offered;
};

static struct result_id result_id_of(const struct coll_id *id)
{
	struct result_id named = { .generation = id->generation };

	memcpy(named.name, id->name, sizeof(named.name));
	return named;
}

static struct pending_call *pending_call_create(struct handover *handover,
						const struct coll_id *id,
						struct blob *result)
{
	struct pending_call *pending_call = mem_new(struct pending_call);

	pending_call->handover = handover;
	pending_call->id = *id;
	pending_call->result = blob_ref(result);
	LIST_INSERT_HEAD(&handover->pending_calls, pending_call, entry);
	return pending_call;
}

static void pending_call_destroy(struct pending_call *pending_call)
{
	LIST_REMOVE(pending_call, entry);
	blob_unref(pending_call->result);
	free(pending_call);
}

static struct msg_handed_result
handed_result_of(const struct pending_call *pending_call)
{
	return (struct msg_handed_result){
		.id = result_id_of(&pending_call->id),
		.epoch =
			membership_epoch(pending_call->handover->node->members),
	};
}

static void on_wanted(void *arg, const struct envelope *reply)
{
	const struct msg_flag *wanted = reply->message;
	struct pending_call *pending_call = arg;
	struct msg_handed_result handed_result = handed_result_of(pending_call);

	handed_result.data = pending_call->result->data;
	handed_result.data_len = pending_call->result->len;
	if (wanted && wanted->is_set)
		rpc_tell(pending_call->handover->node->rpc, NODE_HEAD,
			 CALL_SAVE_RESULT, &handed_result);
	pending_call_destroy(pending_call);
}

static void offer_result(void *arg, const struct coll_id *id,
			 struct blob *result)
{
	struct handover *handover = arg;
	struct msg_handed_result handed_result;
	struct pending_call *pending_call;

	if (result->len > HANDED_RESULT_BYTES_MAX)
		return;
	pending_call = pending_call_create(handover, id, result);
	handed_result = handed_result_of(pending_call);
	pending_call->call =
		rpc_call(handover->node->rpc,
			 &(struct rpc_request){
				 .node = NODE_HEAD,
				 REQUEST(CALL_OFFER_RESULT, &handed_result),
				 .reply = on_wanted,
				 .arg = pending_call,
			 });
}

bool handover_start(struct handover *handover)
{
	if (!handover->is_offered)
		colls_kept(handover->colls, HANDED_RESULTS_MAX, offer_result,
			   handover);
	handover->is_offered = true;
	return LIST_EMPTY(&handover->pending_calls);
}

static void on_fetched(void *arg, const struct envelope *reply)
{
	const struct msg_bytes *found = reply->message;
	struct blob *result =
		found ? blob_copy(found->data, found->data_len) : NULL;
	struct pending_call *pending_call = arg;

	colls_adopt(pending_call->handover->colls, &pending_call->id, result);
	blob_unref(result);
	pending_call_destroy(pending_call);
}

void handover_fetch(struct handover *handover, const struct coll_id *id)
{
	struct pending_call *pending_call =
		pending_call_create(handover, id, NULL);
	struct result_id wanted = result_id_of(id);

	pending_call->call =
		rpc_call(handover->node->rpc,
			 &(struct rpc_request){
				 .node = NODE_HEAD,
				 REQUEST(CALL_FETCH_RESULT, &wanted),
				 .reply = on_fetched,
				 .arg = pending_call,
			 });
}

/* By then, whoever lacked a result has asked for it, or has timed out. */
static void age(void *arg)
{
	struct handover *handover = arg;

	colls_age(handover->colls);
	timer_start(handover->ageing,
		    SECONDS(node_timeout(handover->node, 0)) +
			    step_silence_limit(handover->node->step));
}

struct handover *handover_create(struct node *node, struct colls *colls)
{
	struct handover *handover = mem_new(struct handover);

	handover->node = node;
	handover->colls = colls;
	handover->ageing = timer_new(node->base, age, handover);
	age(handover);
	return handover;
}

void handover_destroy(struct handover *handover)
{
	struct pending_call *pending_call, *next;

	if (!handover)
		return;
	for (pending_call = LIST_FIRST(&handover->pending_calls); pending_call;
	     pending_call = next) {
		next = LIST_NEXT(pending_call, entry);
		rpc_cancel(handover->node->rpc, pending_call->call);
		pending_call_destroy(pending_call);
	}
	timer_free(handover->ageing);
	free(handover);
}
