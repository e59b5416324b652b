/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The nodes, their channels, and the checks on each result. */
#include "coll_net.h"

#include <malloc.h>
#include <string.h>

#include "unit.h"

#define FROM_RANKS (UINT32_MAX - 1)
#define FROM_HEAD UINT32_MAX
/* A node's bytes begin with its number and their length. */
#define LABEL_BYTES 8

/* Unlike check's own, it writes nothing when it holds. */
#define require(condition)                                      \
	do {                                                    \
		if (!(condition))                               \
			ck_abort_msg("failed: %s", #condition); \
	} while (0)

enum event_type {
	EVENT_MESSAGE,
	EVENT_ENTER,
	EVENT_CANCEL,
	EVENT_RELEASE,
	EVENT_ADOPT,
	EVENT_LOST,
	EVENT_LEAVING,
	EVENT_LEFT,
};

struct event {
	STAILQ_ENTRY(event) link;
	enum event_type type;
	struct round *round;
	uint32_t node;
	struct blob **parts;
	size_t part_count;
};

struct channel {
	uint32_t from, to;
	STAILQ_HEAD(, event) events;
};

const struct tree_shape_tuning net_small_tuning = {
	.width_max = 3,
	.eager_max = 64,
	.wide_path_max = 1500,
	.chunk_scale = 16,
	.result_max = 1 << 20,
	.held_max = 1 << 20,
};

#ifdef __SANITIZE_ADDRESS__
/* NOLINTNEXTLINE: the sanitizer's name, for which gcc has no header. */
size_t __sanitizer_get_current_allocated_bytes(void);

long long net_allocated_bytes(void)
{
	return (long long) __sanitizer_get_current_allocated_bytes();
}
#else
long long net_allocated_bytes(void)
{
	struct mallinfo2 info = mallinfo2();

	return (long long) info.uordblks + (long long) info.hblkhd;
}
#endif

/* What is allocated and freed from now on counts for `payer`, if any. */
static void charge(struct net *net, struct node *payer)
{
	struct node *node = net->payer;
	long long allocated;

	if (!net->metered)
		return;
	allocated = net_allocated_bytes();
	if (node) {
		node->bytes += allocated - net->allocated;
		node->peak_bytes = MAX(node->peak_bytes, node->bytes);
	}
	net->allocated = allocated;
	net->payer = payer;
}

static void post(struct net *net, uint32_t from, uint32_t to,
		 struct event event)
{
	const uint32_t key[] = { from, to };
	struct channel *channel = map_get(&net->channels, key, sizeof(key));
	struct event *copy = mem_copy(&event, sizeof(event));

	if (!channel) {
		channel = mem_new(struct channel);
		*channel = (struct channel){ .from = from, .to = to };
		STAILQ_INIT(&channel->events);
		map_put(&net->channels, key, sizeof(key), channel);
	}
	if (STAILQ_EMPTY(&channel->events)) {
		if (net->busy_count == net->busy_capacity) {
			net->busy_capacity = net->busy_capacity * 2 + 16;
			net->busy = mem_resize(net->busy, net->busy_capacity,
					       sizeof(struct channel *));
		}
		net->busy[net->busy_count++] = channel;
	}
	STAILQ_INSERT_TAIL(&channel->events, copy, link);
}

static struct event event_with(enum event_type type, struct blob *const *parts,
			       size_t count)
{
	struct event event = {
		.type = type,
		.parts = mem_alloc(count, sizeof(struct blob *)),
		.part_count = count,
	};

	for (size_t i = 0; i < count; i++)
		event.parts[i] = blob_ref(parts[i]);
	return event;
}

static void on_send(void *arg, uint32_t to, struct blob *const *parts,
		    size_t count)
{
	struct node *node = arg;
	struct net *net = node->net;

	require(to < net->node_count && to != node->number);
	charge(net, NULL);
	net->message_count++;
	post(net, node->number, to, event_with(EVENT_MESSAGE, parts, count));
	charge(net, node);
}

static struct blob *data_of(const struct round *round, uint32_t node)
{
	uint64_t random = round->seed + node;
	size_t len =
		round->size_min +
		unit_random(&random, round->size_max - round->size_min + 1);
	struct writer out = { 0 };
	struct blob *data;

	if (len < LABEL_BYTES)
		return NULL;
	put_u32(&out, node);
	put_u32(&out, len);
	while (out.len < len)
		put_u64(&out, unit_random(&random, UINT64_MAX));
	data = blob_copy(out.data, len);
	free(out.data);
	return data;
}

/* Each survivor's bytes are there once. A lost node's may be. */
static void check_gathered(const struct round *round, struct reader in)
{
	const struct net *net = round->net;
	bool *seen = mem_alloc(net->node_count, sizeof(*seen));

	while (in.left) {
		struct reader label = in;
		uint32_t node = get_below(&label, net->node_count);
		struct blob *data = data_of(round, node);

		require(!label.failed && data && data->len <= in.left);
		require(round->turns[node].entered && !seen[node]);
		require(!memcmp(get_raw(&in, data->len), data->data,
				data->len));
		seen[node] = true;
		blob_unref(data);
	}
	for (uint32_t i = 0; i < round->node_count; i++) {
		uint32_t node = round->nodes[i];
		struct blob *data = data_of(round, node);

		if (!net->nodes[node].lost)
			require(round->turns[node].entered &&
				seen[node] == (data != NULL));
		blob_unref(data);
	}
	free(seen);
}

static void check_result(struct round *round, const struct node *node,
			 const struct blob *result)
{
	struct reader in = blob_reader(result);

	if (round->result && !node->lost) {
		require(result->len == round->result->len &&
			!memcmp(result->data, round->result->data,
				result->len));
		return;
	}
	if (round->mediated)
		require(get_u32(&in) - 1 < round->mediations);
	check_gathered(round, in);
	if (!node->lost)
		round->result = blob_copy(result->data, result->len);
}

static void on_complete(void *arg, void *cookie, enum coll_status status,
			struct blob *result)
{
	struct node *node = arg;
	struct turn *turn = cookie;

	charge(node->net, NULL);
	require(turn->node == node->number && !turn->completed);
	turn->completed = true;
	turn->status = status;
	if (status == COLL_OK)
		check_result(turn->round, node, result);
	charge(node->net, node);
}

/* The mediator numbers its answers, so that no two are alike. */
static void on_gathered(void *arg, void *cookie, struct blob *all)
{
	struct node *node = arg;
	struct turn *turn = cookie;
	struct writer out = { 0 };
	struct blob *answer;
	struct event event;

	require(turn->round->mediated && !turn->completed);
	check_gathered(turn->round, blob_reader(all));
	put_u32(&out, ++turn->round->mediations);
	put_raw(&out, all->data, all->len);
	answer = blob_from_writer(&out);
	event = event_with(EVENT_RELEASE, &answer, 1);
	event.round = turn->round;
	post(node->net, FROM_RANKS, node->number, event);
	blob_unref(answer);
}

static struct round *round_of(const struct net *net, const struct coll_id *id)
{
	struct round *round;

	STAILQ_FOREACH (round, &net->rounds, link)
		if (!memcmp(&round->id, id, sizeof(*id)))
			break;
	return round;
}

static void on_orphaned(void *arg, const struct coll_id *id)
{
	struct node *node = arg;

	post(node->net, FROM_HEAD, node->number,
	     (struct event){ .type = EVENT_ADOPT,
			     .round = round_of(node->net, id) });
}

static struct net *create(uint32_t node_count,
			  const struct tree_shape_tuning *tuning, uint64_t seed,
			  bool recovers)
{
	const struct colls_ops ops = { on_send, on_complete, on_gathered,
				       recovers ? on_orphaned : NULL };
	struct net *net = mem_new(struct net);

	net->random = seed;
	net->node_count = node_count;
	net->nodes = mem_alloc(node_count, sizeof(*net->nodes));
	STAILQ_INIT(&net->rounds);
	for (uint32_t i = 0; i < node_count; i++) {
		struct node *node = &net->nodes[i];

		node->net = net;
		node->number = i;
		node->members = membership_create(node_count, 0);
		node->colls = colls_create(i, node->members, &ops, node);
		if (tuning)
			colls_tune(node->colls, tuning);
	}
	return net;
}

struct net *net_create(uint32_t node_count,
		       const struct tree_shape_tuning *tuning, uint64_t seed)
{
	return create(node_count, tuning, seed, false);
}

struct net *net_create_recovering(uint32_t node_count, uint64_t seed)
{
	return create(node_count, &net_small_tuning, seed, true);
}

void net_destroy(struct net *net)
{
	struct round *round;

	net->metered = false;
	for (uint32_t i = 0; i < net->node_count; i++) {
		colls_destroy(net->nodes[i].colls);
		net->nodes[i].colls = NULL;
		membership_destroy(net->nodes[i].members);
	}
	net_settle(net);
	while ((round = STAILQ_FIRST(&net->rounds))) {
		STAILQ_REMOVE_HEAD(&net->rounds, link);
		for (uint32_t i = 0; i < net->node_count; i++)
			require(round->turns[i].completed ==
				round->turns[i].entered);
		blob_unref(round->handed_result);
		blob_unref(round->result);
		free(round->turns);
		free(round->nodes);
		free(round);
	}
	map_clear(&net->channels, free);
	free(net->busy);
	free(net->nodes);
	free(net);
}

struct round *net_round(struct net *net, uint8_t name)
{
	struct round *round = mem_new(struct round), *other;
	uint64_t random = (uint64_t) net->node_count << 8 | name;
	uint32_t certain = unit_random(&random, net->node_count);

	round->net = net;
	round->seed = unit_random(&net->random, UINT64_MAX);
	round->id.name[COLL_NAME_BYTES - 1] = name;
	STAILQ_FOREACH (other, &net->rounds, link)
		round->id.generation +=
			other->id.name[COLL_NAME_BYTES - 1] == name;
	round->turns = mem_alloc(net->node_count, sizeof(*round->turns));
	round->nodes = mem_alloc(net->node_count, sizeof(*round->nodes));
	for (uint32_t i = 0; i < net->node_count; i++) {
		if (name && i != certain && unit_random(&random, 2))
			continue;
		round->nodes[round->node_count++] = i;
		round->turns[i] = (struct turn){ round, i, .is_member = true };
	}
	STAILQ_INSERT_TAIL(&net->rounds, round, link);
	return round;
}

void net_enter(struct round *round, uint32_t node)
{
	post(round->net, FROM_RANKS, node,
	     (struct event){ .type = EVENT_ENTER, .round = round });
}

void net_enter_all(struct round *round)
{
	for (uint32_t i = 0; i < round->node_count; i++)
		net_enter(round, round->nodes[i]);
}

void net_cancel(struct round *round)
{
	for (uint32_t i = 0; i < round->node_count; i++)
		post(round->net, FROM_HEAD, round->nodes[i],
		     (struct event){ .type = EVENT_CANCEL, .round = round });
}

static void disregard(struct net *net, uint32_t node)
{
	struct round *round;

	net->nodes[node].lost = true;
	/* If it alone had a result, the survivors are free to have another. */
	STAILQ_FOREACH (round, &net->rounds, link) {
		bool is_shared = false;

		for (uint32_t i = 0; i < net->node_count; i++)
			is_shared |= !net->nodes[i].lost &&
				     round->turns[i].status == COLL_OK &&
				     round->turns[i].completed;
		if (!is_shared) {
			blob_unref(round->result);
			round->result = NULL;
		}
	}
}

void net_lose(struct net *net, uint32_t node)
{
	disregard(net, node);
	for (uint32_t i = 0; i < net->node_count; i++)
		post(net, FROM_HEAD, i,
		     (struct event){ .type = EVENT_LOST, .node = node });
}

void net_silence(struct net *net, uint32_t node)
{
	disregard(net, node);
	net->nodes[node].silent = true;
	colls_destroy(net->nodes[node].colls);
	net->nodes[node].colls = NULL;
}

static void offer_result(void *net, const struct coll_id *id,
			 struct blob *result)
{
	struct round *round = round_of(net, id);

	if (!round->handed_result)
		round->handed_result = blob_ref(result);
}

void net_leave(struct net *net, uint32_t node)
{
	if (!net->nodes[node].lost)
		colls_kept(net->nodes[node].colls, SIZE_MAX, offer_result, net);
	colls_destroy(net->nodes[node].colls);
	net->nodes[node].colls = NULL;
	for (uint32_t i = 0; i < net->node_count; i++)
		post(net, node, i,
		     (struct event){ .type = EVENT_LEAVING, .node = node });
}

static void enter(struct node *node, struct round *round)
{
	struct turn *turn = &round->turns[node->number];
	bool is_whole = !round->id.name[COLL_NAME_BYTES - 1];
	struct coll_request request = {
		.nodes = is_whole ? NULL : round->nodes,
		.node_count = round->node_count,
		.mediated = round->mediated,
		.cookie = turn,
	};
	struct coll_id id;

	/* The ranks of a lost node are dead; a cancelled turn has passed. */
	if (node->lost || turn->status == COLL_CANCELLED)
		return;
	memcpy(request.name, round->id.name, COLL_NAME_BYTES);
	request.data = data_of(round, node->number);
	turn->entered = true;
	require(!colls_entered(node->colls, &round->id));
	colls_enter(node->colls, &request, &id);
	require(!memcmp(&id, &round->id, sizeof(id)));
	require(colls_entered(node->colls, &id));
	blob_unref(request.data);
}

static void cancel(struct node *node, struct round *round)
{
	struct turn *turn = &round->turns[node->number];

	colls_cancel(node->colls, &round->id);
	require(turn->completed == turn->entered);
	require(colls_entered(node->colls, &round->id) == turn->entered);
	if (!turn->entered)
		turn->status = COLL_CANCELLED;
}

static void deliver(struct node *node, uint32_t from, const struct event *event)
{
	struct blob *message;
	size_t len = 0;

	for (size_t i = 0; i < event->part_count; i++)
		len += event->parts[i]->len;
	message = blob_create(len);
	len = 0;
	for (size_t i = 0; i < event->part_count; i++) {
		memcpy(message->data + len, event->parts[i]->data,
		       event->parts[i]->len);
		len += event->parts[i]->len;
	}
	require(colls_receive(node->colls, from, message) == 0);
	blob_unref(message);
}

static void handle(struct node *node, uint32_t from, const struct event *event)
{
	switch (event->type) {
	case EVENT_MESSAGE:
		deliver(node, from, event);
		break;
	case EVENT_ENTER:
		enter(node, event->round);
		break;
	case EVENT_CANCEL:
		cancel(node, event->round);
		break;
	case EVENT_RELEASE:
		colls_release(node->colls, &event->round->id, event->parts[0]);
		break;
	case EVENT_ADOPT:
		colls_adopt(node->colls, &event->round->id,
			    event->round->handed_result);
		break;
	case EVENT_LOST:
		membership_mark(node->members, event->node, FATE_LOST);
		break;
	case EVENT_LEAVING:
		post(node->net, FROM_HEAD, node->number,
		     (struct event){ .type = EVENT_LEFT, .node = event->node });
		break;
	case EVENT_LEFT:
		membership_mark(node->members, event->node, FATE_LEFT);
		break;
	}
}

static void step(struct net *net)
{
	size_t pick = unit_random(&net->random, net->busy_count);
	struct channel *channel = net->busy[pick];
	struct event *event = STAILQ_FIRST(&channel->events);
	struct node *node = &net->nodes[channel->to];

	STAILQ_REMOVE_HEAD(&channel->events, link);
	if (STAILQ_EMPTY(&channel->events))
		net->busy[pick] = net->busy[--net->busy_count];

	charge(net, node);
	if (node->colls &&
	    !(event->type == EVENT_MESSAGE && net->nodes[channel->from].silent))
		handle(node, channel->from, event);
	if (event->type == EVENT_MESSAGE)
		charge(net, &net->nodes[channel->from]);
	for (size_t i = 0; i < event->part_count; i++)
		blob_unref(event->parts[i]);
	charge(net, NULL);
	free(event->parts);
	free(event);
}

size_t net_run(struct net *net, size_t limit)
{
	size_t done = 0;

	for (; done < limit && net->busy_count; done++)
		step(net);
	return done;
}

void net_settle(struct net *net)
{
	net_run(net, SIZE_MAX);
}

void net_expect(const struct round *round, enum coll_status status)
{
	for (uint32_t i = 0; i < round->node_count; i++) {
		const struct turn *turn = &round->turns[round->nodes[i]];

		if (round->net->nodes[turn->node].lost)
			continue;
		if (!turn->completed || turn->status != status)
			ck_abort_msg("node %u of %u: completed %d, status %d",
				     turn->node, round->net->node_count,
				     turn->completed, turn->status);
	}
}
