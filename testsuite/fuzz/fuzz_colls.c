/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One node's collectives, under any mix of messages and calls. Each entry must
 * complete exactly once, and all that the node sends must be well-formed.
 */
#include <string.h>

#include "coll/colls.h"
#include "coll/message.h"
#include "coll/tree_shape.h"
#include "fuzz.h"

#define NODES_MAX 16

enum action {
	ACTION_RAW,
	ACTION_ENTER,
	ACTION_CANCEL,
	ACTION_RELEASE,
	ACTION_LEFT,
	ACTION_LOST,
	/* A well-formed header, from few enough bytes to be found by chance. */
	ACTION_MESSAGE,
	ACTIONS
};

struct subject {
	struct membership *members;
	struct colls *colls;
	uint32_t self, node_count;
	unsigned int open_count;
};

static void on_send(void *arg, uint32_t node, struct blob *const *parts,
		    size_t count)
{
	const struct subject *subject = arg;
	struct coll_message message;
	struct writer out = { 0 };
	struct blob *whole;

	for (size_t i = 0; i < count; i++)
		put_raw(&out, parts[i]->data, parts[i]->len);
	whole = blob_from_writer(&out);
	if (node >= subject->node_count || node == subject->self ||
	    !coll_message_decode(&message, subject->self, whole))
		abort();
	blob_unref(whole);
}

static void on_complete(void *arg, void *cookie, enum coll_status status,
			struct blob *result)
{
	struct subject *subject = arg;

	if (!subject->open_count-- || (status == COLL_OK && !result))
		abort();
	free(cookie);
}

static void on_gathered(void *arg, void *cookie, struct blob *all)
{
	if ((*(int *) cookie)++)
		abort();
}

static void on_orphaned(void *arg, const struct coll_id *id)
{
	const struct subject *subject = arg;
	struct blob *result = id->generation % 2 ? blob_create(0) : NULL;

	colls_adopt(subject->colls, id, result);
	blob_unref(result);
}

static void on_awaited(void *arg, uint32_t node)
{
	const struct subject *subject = arg;

	if (node >= subject->node_count || node == subject->self)
		abort();
}

static struct blob *zeroes(size_t len)
{
	return blob_adopt(mem_alloc(len, 1), len);
}

static void enter(struct subject *subject, struct coll_id *id,
		  struct reader *in)
{
	uint32_t absent = get_u16(in), nodes[NODES_MAX];
	struct coll_request request = { .nodes = absent ? nodes : NULL };

	for (uint32_t node = 0; node < subject->node_count; node++)
		if (node == subject->self || !(absent >> node & 1))
			nodes[request.node_count++] = node;
	memcpy(request.name, id->name, COLL_NAME_BYTES);
	request.data = zeroes(get_u8(in));
	request.mediated = get_u8(in) & 1;
	request.cookie = mem_new(int);
	subject->open_count++;
	colls_enter(subject->colls, &request, id);
	blob_unref(request.data);
}

static struct blob *compose(const struct coll_id *id, struct reader *in)
{
	struct coll_header header = { .id = *id };
	struct blob *start, *message;

	header.type = get_u8(in) % COLL_MESSAGE_TYPES;
	header.epoch = get_u8(in) % 4;
	header.size = get_u8(in);
	header.index = get_u8(in) % 32;
	start = coll_header_encode(&header);
	message = zeroes(start->len + get_u8(in));
	memcpy(message->data, start->data, start->len);
	blob_unref(start);
	return message;
}

static void act(struct subject *subject, struct reader *in)
{
	enum action action = get_u8(in) % ACTIONS;
	uint8_t which = get_u8(in), node = which % NODES_MAX;
	struct coll_id id = { { which >> 7 }, which >> 4 & 3 };
	struct blob *bytes = NULL;

	if (action == ACTION_ENTER) {
		enter(subject, &id, in);
	} else if (action == ACTION_CANCEL) {
		colls_cancel(subject->colls, &id);
	} else if (action == ACTION_RELEASE) {
		bytes = zeroes(get_u8(in));
		colls_release(subject->colls, &id, bytes);
	} else if (action == ACTION_LEFT) {
		membership_mark(subject->members, node, FATE_LEFT);
	} else if (action == ACTION_LOST) {
		membership_mark(subject->members, node, FATE_LOST);
	} else if (action == ACTION_MESSAGE) {
		bytes = compose(&id, in);
		colls_receive(subject->colls, node, bytes);
	} else {
		size_t len = get_u8(in);

		len = MIN(len, in->left);
		bytes = blob_copy(get_raw(in, len), len);
		colls_receive(subject->colls, node, bytes);
	}
	blob_unref(bytes);
	colls_awaited(subject->colls, &id, on_awaited, subject);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct colls_ops ops = { on_send, on_complete, on_gathered, NULL };
	static const struct tree_shape_tuning tuning = {
		.width_max = 3,
		.eager_max = 16,
		.wide_path_max = 100,
		.chunk_scale = 4,
		.result_max = 240,
		.held_max = 4096,
	};
	struct reader in = reader_of(data, len);
	struct subject subject = { .node_count = get_u8(&in) % NODES_MAX + 1 };
	uint8_t first = get_u8(&in);

	subject.self = first % subject.node_count;
	ops.orphaned = first & 0x80 ? NULL : on_orphaned;
	subject.members = membership_create(subject.node_count, 0);
	subject.colls =
		colls_create(subject.self, subject.members, &ops, &subject);
	colls_tune(subject.colls, &tuning);
	while (in.left && !in.failed)
		act(&subject, &in);
	colls_destroy(subject.colls);
	membership_destroy(subject.members);
	if (subject.open_count)
		abort();
	return 0;
}
