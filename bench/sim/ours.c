/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The product's collectives on the model. Thousands of whole results would not
 * fit in memory, so one real byte stands for a power of two of modelled ones,
 * and the tuning's sizes shrink alike: the messages are the same in number and
 * order, and every result can still be checked.
 */
#include <err.h>
#include <string.h>

#include "coll/colls.h"
#include "coll/message.h"
#include "fence.h"

struct member {
	struct run *run;
	uint32_t node;
	struct membership *members;
	struct colls *colls;
};

struct run {
	const struct fence *fence;
	/* How many modelled bytes a real one stands for. */
	size_t unit;
	struct network *network;
	struct member *members;
	struct blob *result;
	uint32_t completed;
};

static void on_send(void *arg, uint32_t node, struct blob *const *parts,
		    size_t count)
{
	const struct member *member = arg;
	struct writer out = { 0 };
	size_t payload;

	for (size_t i = 0; i < count; i++)
		put_raw(&out, parts[i]->data, parts[i]->len);
	payload = (out.len - COLL_HEADER_BYTES) * member->run->unit;
	network_send(member->run->network, member->node, node, payload,
		     blob_from_writer(&out));
}

static uint8_t byte_of(uint32_t node, size_t offset)
{
	return (uint64_t) node * 167 + (node >> 8) + offset;
}

/* It holds each byte value as often as the nodes' data do. */
static bool has_all_bytes(const struct run *run, const struct blob *result)
{
	static const long none[UINT8_MAX + 1];
	long excess[UINT8_MAX + 1] = { 0 };

	for (size_t i = 0; i < result->len; i++)
		excess[result->data[i]]++;
	for (uint32_t node = 0; node < run->fence->node_count; node++)
		for (size_t i = 0; i < run->fence->bytes / run->unit; i++)
			excess[byte_of(node, i)]--;
	return !memcmp(excess, none, sizeof(none));
}

static void on_complete(void *arg, void *cookie, enum coll_status status,
			struct blob *result)
{
	const struct member *member = arg;
	struct run *run = member->run;

	if (status == COLL_OK && !run->result && has_all_bytes(run, result))
		run->result = blob_ref(result);
	if (status != COLL_OK || !run->result ||
	    result->len != run->result->len ||
	    memcmp(result->data, run->result->data, result->len) != 0)
		errx(EXIT_FAILURE, "node %u got a wrong result", member->node);
	run->completed++;
}

static void on_receive(void *arg, uint32_t to, uint32_t from, void *message)
{
	const struct run *run = arg;

	if (colls_receive(run->members[to].colls, from, message))
		errx(EXIT_FAILURE, "node %u refused a message", to);
	blob_unref(message);
}

static void enter(struct run *run, uint32_t node,
		  const struct tree_shape_tuning *tuning)
{
	static const struct colls_ops ops = { .send = on_send,
					      .complete = on_complete };
	struct member *member = &run->members[node];
	struct coll_request request = {
		.data = blob_create(run->fence->bytes / run->unit),
	};
	struct coll_id id;

	for (size_t i = 0; i < request.data->len; i++)
		request.data->data[i] = byte_of(node, i);
	*member = (struct member){ .run = run, .node = node };
	member->members = membership_create(run->fence->node_count, 0);
	member->colls = colls_create(node, member->members, &ops, member);
	colls_tune(member->colls, tuning);
	colls_enter(member->colls, &request, &id);
	blob_unref(request.data);
}

struct outcome fence_ours(const struct fence *fence,
			  const struct tree_shape_tuning *tuning)
{
	struct tree_shape_tuning shrunk = *tuning;
	struct run run = { .fence = fence, .unit = 1 };
	struct outcome outcome;

	while (!((fence->bytes | tuning->chunk_scale) & run.unit))
		run.unit *= 2;
	shrunk.eager_max /= run.unit;
	shrunk.wide_path_max /= run.unit;
	shrunk.chunk_scale /= run.unit;
	shrunk.result_max /= run.unit;

	run.network = network_create(fence->model, fence->node_count,
				     on_receive, &run);
	run.members = mem_alloc(fence->node_count, sizeof(*run.members));
	for (uint32_t node = 0; node < fence->node_count; node++)
		enter(&run, node, &shrunk);
	outcome = network_finish(run.network);
	if (run.completed != fence->node_count)
		errx(EXIT_FAILURE, "only %u of %u nodes completed",
		     run.completed, fence->node_count);

	for (uint32_t node = 0; node < fence->node_count; node++) {
		colls_destroy(run.members[node].colls);
		membership_destroy(run.members[node].members);
	}
	blob_unref(run.result);
	free(run.members);
	return outcome;
}
