/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A node gathers its children's offers, makes one to its parent, and waits for
 * the answer. The root, which alone knows the total, decides how the result
 * comes down. It starts on a large one as soon as all have entered, while
 * their bytes are still coming up.
 *
 * When a node is lost, those without a result drop their attempt and make
 * another, on a tree without it. They also ask their new neighbours, since the
 * old attempt may have had a result, and that then spreads from node to node.
 * A node that has one makes no more offers, and a new result needs an offer
 * from everybody. So survivors never have two.
 */
#include "coll/coll.h"

#include <errno.h>
#include <string.h>

#include "coll/broadcast.h"
#include "coll/gather.h"

enum coll_state {
	/* No attempt has begun. */
	STATE_IDLE,
	STATE_GATHERING,
	/* The parent has our offer. */
	STATE_OFFERED,
	/* The result is settled, and its chunks are on their way. */
	STATE_BROADCASTING,
	STATE_ENDED,
};

struct coll {
	const struct coll_context *coll_context;
	enum coll_state state;

	/* From the request, for every attempt. */
	uint32_t *nodes;
	uint32_t node_count;
	struct blob *data;
	bool mediated;

	/* The attempt. */
	struct team team;
	struct branch branch;
	struct gather *gather;
	struct broadcast *broadcast;
	/* The parent has yet to ask for the bytes that we offered. */
	bool unpulled;
	/* The parent has yet to answer; chunks may overtake its answer. */
	bool unanswered;

	/* On the root of a mediated one. These outlast an attempt. */
	bool mediator_asked;
	struct blob *gathered, *released;

	bool is_orphaned;
	enum coll_status status;
	struct blob *result;
};

static bool is_under_way(const struct coll *coll)
{
	return coll->state != STATE_IDLE && coll->state != STATE_ENDED;
}

static uint32_t parent_node(const struct coll *coll)
{
	return team_node(&coll->team, coll->branch.parent);
}

/* Takes over the reference to `result`. */
static void end(struct coll *coll, enum coll_status status, struct blob *result)
{
	coll->state = STATE_ENDED;
	coll->status = status;
	coll->result = result;
}

static void send_result(struct coll *coll, size_t size, struct blob *payload)
{
	struct coll_header header = team_header(&coll->team, COLL_RESULT, size);

	team_send_down(&coll->team, &coll->branch, &header, payload);
}

/* Takes over the reference to `result`. */
static void start_broadcasting(struct coll *coll, struct blob *result)
{
	coll->state = STATE_BROADCASTING;
	coll->broadcast = broadcast_create(&coll->team, result);
	if (coll_context_expects_losses(coll->coll_context))
		return;
	blob_unref(coll->data);
	coll->data = NULL;
}

static bool is_striped(const struct coll *coll, size_t size)
{
	return tree_shape_is_striped(&coll->coll_context->tuning,
				     coll->team.count, size);
}

/* Takes over the reference to `result`. */
static void root_broadcast(struct coll *coll, struct blob *result)
{
	if (!is_striped(coll, result->len)) {
		send_result(coll, result->len, result);
		end(coll, COLL_OK, result);
		return;
	}
	send_result(coll, result->len, NULL);
	start_broadcasting(coll, result);
	broadcast_filled(coll->broadcast, 0, result->len);
}

static void root_mediate(struct coll *coll)
{
	if (!coll->mediator_asked) {
		coll->mediator_asked = true;
		coll->gathered = gather_join(coll->gather);
	}
	gather_drain(coll->gather, NULL, NULL);
	if (coll->released)
		root_broadcast(coll, blob_ref(coll->released));
}

static void root_decide(struct coll *coll)
{
	size_t size = gather_size(coll->gather);

	if (!coll->mediated && is_striped(coll, size)) {
		send_result(coll, size, NULL);
		start_broadcasting(coll, blob_create(size));
	} else if (!gather_is_full(coll->gather)) {
		return;
	} else if (coll->mediated) {
		root_mediate(coll);
	} else {
		root_broadcast(coll, gather_join(coll->gather));
	}
}

static void root_stream_piece(void *arg, size_t offset, struct blob *piece)
{
	struct broadcast *broadcast = arg;

	memcpy(broadcast_result(broadcast)->data + offset, piece->data,
	       piece->len);
	broadcast_filled(broadcast, offset, piece->len);
}

/* Much data waits until the parent has entered, and has a use for it. */
static void offer(struct coll *coll)
{
	size_t size = gather_size(coll->gather);
	struct coll_header header = team_header(&coll->team, COLL_OFFER, size);

	coll->state = STATE_OFFERED;
	coll->unpulled = size > coll->coll_context->tuning.eager_max;
	if (coll->unpulled)
		coll_context_send(coll->coll_context, parent_node(coll),
				  &header, NULL);
	else
		gather_upload(coll->gather, parent_node(coll), COLL_OFFER,
			      size);
}

/* Does all that the messages so far allow. */
static void advance(struct coll *coll)
{
	bool is_root = !coll->team.place;

	if (coll->state == STATE_GATHERING) {
		if (gather_size(coll->gather) >
		    coll->coll_context->tuning.result_max)
			end(coll, COLL_TOO_BIG, NULL);
		else if (is_root && gather_is_offered(coll->gather))
			root_decide(coll);
		else if (!is_root && gather_is_full(coll->gather))
			offer(coll);
	}
	if (coll->state != STATE_BROADCASTING)
		return;
	if (is_root)
		gather_drain(coll->gather, root_stream_piece, coll->broadcast);
	if (broadcast_is_done(coll->broadcast) && !coll->unanswered)
		end(coll, COLL_OK, blob_ref(broadcast_result(coll->broadcast)));
}

static void ask_neighbours(const struct coll *coll)
{
	struct coll_header ask = team_header(&coll->team, COLL_ASK, 0);

	if (coll->team.place)
		coll_context_send(coll->coll_context, parent_node(coll), &ask,
				  NULL);
	team_send_down(&coll->team, &coll->branch, &ask, NULL);
}

void coll_attempt(struct coll *coll)
{
	const struct coll_context *coll_context = coll->coll_context;
	bool is_first = coll->state == STATE_IDLE;

	if (coll->state == STATE_ENDED ||
	    coll_is_in(coll, membership_epoch(coll_context->members)))
		return;
	if (coll_context->is_closed ||
	    membership_has(coll_context->members, coll_context->self,
			   FATE_LOST)) {
		end(coll, COLL_CANCELLED, NULL);
		return;
	}
	gather_destroy(coll->gather);
	broadcast_destroy(coll->broadcast);
	coll->broadcast = NULL;

	team_form(&coll->team, coll->nodes, coll->node_count);
	coll->branch = tree_shape_wide(&coll_context->tuning, coll->team.count,
				       coll->team.place);
	coll->gather = gather_create(&coll->team, &coll->branch, coll->data);
	coll->unpulled = false;
	coll->unanswered = coll->team.place != 0;
	coll->state = STATE_GATHERING;
	if (!is_first)
		ask_neighbours(coll);
	advance(coll);
}

static void note_if_left(void *arg, uint32_t node)
{
	struct coll *coll = arg;

	coll->is_orphaned |=
		membership_has(coll->coll_context->members, node, FATE_LEFT);
}

bool coll_becomes_orphan(struct coll *coll)
{
	if (coll->is_orphaned ||
	    !membership_has_changed(coll->coll_context->members))
		return false;
	coll_awaited(coll, note_if_left, coll);
	return coll->is_orphaned;
}

static void pass_on_down(const struct coll *coll, struct branch branch,
			 uint32_t source)
{
	for (uint32_t i = 0; i < branch.child_count; i++) {
		uint32_t node = team_node(&coll->team, branch.first_child + i);

		if (node != source)
			coll_context_send_settled(coll->coll_context, node,
						  &coll->team.id, coll->result);
	}
}

void coll_adopt(struct coll *coll, struct blob *result, uint32_t source)
{
	const struct team *team = &coll->team;

	if (!is_under_way(coll))
		return;
	end(coll, result ? COLL_OK : COLL_NODE_LEFT, blob_ref(result));
	if (!result)
		return;

	/* All who may be waiting for this node. */
	if (team->place && parent_node(coll) != source)
		coll_context_send_settled(coll->coll_context, parent_node(coll),
					  &team->id, result);
	pass_on_down(coll, coll->branch, source);
	for (unsigned int stripe = 0;
	     stripe < TREE_SHAPE_STRIPES && is_striped(coll, result->len);
	     stripe++)
		pass_on_down(
			coll,
			tree_shape_stripe(stripe, team->count, team->place),
			source);
}

struct coll *coll_create(const struct coll_context *coll_context,
			 const struct coll_id *id,
			 const struct coll_request *request)
{
	struct coll *coll = mem_new(struct coll);

	coll->coll_context = coll_context;
	coll->team = (struct team){ .coll_context = coll_context, .id = *id };
	coll->node_count = coll_context->node_count;
	if (request->nodes && request->node_count < coll_context->node_count) {
		coll->node_count = request->node_count;
		coll->nodes = mem_copy(request->nodes,
				       coll->node_count * sizeof(uint32_t));
	}
	coll->data = blob_ref(request->data);
	coll->mediated = request->mediated;
	return coll;
}

void coll_destroy(struct coll *coll)
{
	if (!coll)
		return;
	gather_destroy(coll->gather);
	broadcast_destroy(coll->broadcast);
	team_clear(&coll->team);
	blob_unref(coll->data);
	blob_unref(coll->gathered);
	blob_unref(coll->released);
	blob_unref(coll->result);
	free(coll->nodes);
	free(coll);
}

bool coll_is_in(const struct coll *coll, uint32_t epoch)
{
	return is_under_way(coll) && coll->team.epoch == epoch;
}

/* The first news of a large result may be a chunk, or the parent's answer. */
static bool expect_chunks(struct coll *coll, size_t size)
{
	if (coll->state == STATE_OFFERED &&
	    size <= coll->coll_context->tuning.result_max)
		start_broadcasting(coll, blob_create(size));
	return coll->broadcast &&
	       broadcast_result(coll->broadcast)->len == size;
}

static int receive_result(struct coll *coll, const struct coll_message *message)
{
	size_t size = message->header.size;

	if (message->payload_len < size) {
		if (!expect_chunks(coll, size))
			return -EPROTO;
		send_result(coll, size, NULL);
	} else {
		if (coll->state != STATE_OFFERED)
			return -EPROTO;
		end(coll, COLL_OK, coll_message_payload(message));
		send_result(coll, size, coll->result);
	}
	coll->unanswered = false;
	return 0;
}

static int receive_from_parent(struct coll *coll,
			       const struct coll_message *message)
{
	const struct tree_shape_tuning *tuning = &coll->coll_context->tuning;

	if (!coll->unanswered || coll->state == STATE_GATHERING ||
	    message->from != parent_node(coll))
		return -EPROTO;

	if (message->header.type == COLL_RESULT)
		return receive_result(coll, message);
	if (message->header.type == COLL_PULL && coll->unpulled) {
		coll->unpulled = false;
		gather_upload(coll->gather, parent_node(coll), COLL_DATA,
			      tree_shape_chunk_size(tuning,
						    gather_size(coll->gather)));
		return 0;
	}
	return -EPROTO;
}

static int dispatch(struct coll *coll, const struct coll_message *message)
{
	switch (message->header.type) {
	case COLL_OFFER:
	case COLL_DATA:
		return gather_receive(coll->gather, message);
	case COLL_CHUNK_0:
	case COLL_CHUNK_1:
		if (!expect_chunks(coll, message->header.size))
			return -EPROTO;
		return broadcast_receive(coll->broadcast, message);
	default:
		return receive_from_parent(coll, message);
	}
}

int coll_receive(struct coll *coll, const struct coll_message *message)
{
	int rc = dispatch(coll, message);

	advance(coll);
	return rc;
}

void coll_release(struct coll *coll, struct blob *result)
{
	if (!coll->mediator_asked || coll->released)
		return;
	coll->released = result ? blob_ref(result) : blob_create(0);
	if (coll->released->len > coll->coll_context->tuning.result_max)
		end(coll, COLL_TOO_BIG, NULL);
	advance(coll);
}

void coll_awaited(const struct coll *coll,
		  void (*visit)(void *arg, uint32_t node), void *arg)
{
	if (!is_under_way(coll))
		return;
	gather_awaited(coll->gather, visit, arg);
	if (coll->unanswered)
		visit(arg, parent_node(coll));
	if (coll->broadcast)
		broadcast_awaited(coll->broadcast, visit, arg);
}

struct blob *coll_take_gathered(struct coll *coll)
{
	struct blob *gathered = coll->gathered;

	coll->gathered = NULL;
	return gathered;
}

bool coll_outcome(const struct coll *coll, enum coll_status *status,
		  struct blob **result)
{
	*status = coll->status;
	*result = coll->result;
	return coll->state == STATE_ENDED;
}
