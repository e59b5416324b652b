/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The trees' shapes, and one node's collectives against hand-made messages. */
#include <errno.h>
#include <string.h>

#include "coll/message.h"
#include "coll/tree_shape.h"
#include "coll_net.h"
#include "unit.h"

struct probe {
	struct membership *members;
	struct colls *colls;
	unsigned int sent, completed, cancelled;
	/* How many more to enter from within the completion. */
	unsigned int encores;
};

static struct coll_id enter(struct probe *probe, uint32_t name)
{
	struct coll_request request = { 0 };
	struct coll_id id;

	memcpy(request.name, &name, sizeof(name));
	colls_enter(probe->colls, &request, &id);
	return id;
}

static void on_send(void *arg, uint32_t node, struct blob *const *parts,
		    size_t count)
{
	((struct probe *) arg)->sent++;
}

static void on_complete(void *arg, void *cookie, enum coll_status status,
			struct blob *result)
{
	struct probe *probe = arg;

	probe->completed += status == COLL_OK;
	probe->cancelled += status == COLL_CANCELLED;
	if (probe->encores) {
		probe->encores--;
		enter(probe, 0);
	}
}

static void probe_start(struct probe *probe, uint32_t self, uint32_t count)
{
	static const struct colls_ops ops = { on_send, on_complete, NULL,
					      NULL };

	*probe = (struct probe){ .members = membership_create(count, 0) };
	probe->colls = colls_create(self, probe->members, &ops, probe);
	colls_tune(probe->colls, &net_small_tuning);
}

static void probe_end(struct probe *probe)
{
	colls_destroy(probe->colls);
	membership_destroy(probe->members);
}

static int receive(struct probe *probe, uint32_t from,
		   struct coll_header header, size_t payload_len)
{
	struct blob *start = coll_header_encode(&header);
	size_t len = start->len + payload_len;
	struct blob *message = blob_adopt(mem_alloc(len, 1), len);
	int rc;

	memcpy(message->data, start->data, start->len);
	rc = colls_receive(probe->colls, from, message);
	blob_unref(message);
	blob_unref(start);
	return rc;
}

static struct branch branch_of(unsigned int tree, uint32_t count,
			       uint32_t place)
{
	return tree < TREE_SHAPE_STRIPES ?
		       tree_shape_stripe(tree, count, place) :
		       tree_shape_wide(&tree_shape_default_tuning, count,
				       place);
}

static bool spans_all(unsigned int tree, uint32_t count)
{
	uint32_t *queue = mem_alloc(count, sizeof(*queue));
	uint32_t reached = 1;
	bool sound = true;

	for (uint32_t next = 0; sound && next < reached; next++) {
		struct branch branch = branch_of(tree, count, queue[next]);

		for (uint32_t i = 0; sound && i < branch.child_count; i++) {
			uint32_t child = branch.first_child + i;

			sound = reached < count && child && child < count &&
				branch_of(tree, count, child).parent ==
					queue[next];
			if (sound)
				queue[reached++] = child;
		}
	}
	free(queue);
	return sound && reached == count;
}

START_TEST(trees_span_and_stripes_complement)
{
	for (uint32_t count = 1; count < 20000; count += 1 + count / 16) {
		uint32_t most = 0;

		for (unsigned int tree = 0; tree <= TREE_SHAPE_STRIPES; tree++)
			ck_assert_msg(spans_all(tree, count), "tree %u of %u",
				      tree, count);
		for (uint32_t place = 0; place < count; place++)
			most = MAX(
				most,
				tree_shape_stripe(0, count, place).child_count +
					tree_shape_stripe(1, count, place)
						.child_count);
		ck_assert_uint_le(most, 2);
	}
}
END_TEST

static bool is_neighbour(uint32_t count, uint32_t of, uint32_t place)
{
	size_t found, matches = 0;
	uint32_t *list = tree_shape_neighbours(&tree_shape_default_tuning,
					       count, of, &found);

	for (size_t i = 0; i < found; i++)
		matches += list[i] == place;
	free(list);
	return matches == 1;
}

START_TEST(neighbours_know_each_other)
{
	for (uint32_t count = 1; count < 100; count += 11)
		for (uint32_t node = 0; node < count; node++) {
			struct probe probe;
			size_t found;
			uint32_t *list;

			probe_start(&probe, node, count);
			colls_tune(probe.colls, &tree_shape_default_tuning);
			list = colls_neighbours(probe.colls, &found);
			ck_assert((found > 0) == (count > 1));
			for (size_t i = 0; i < found; i++)
				ck_assert(list[i] != node &&
					  is_neighbour(count, list[i], node));
			free(list);
			probe_end(&probe);
		}
}
END_TEST

START_TEST(completions_may_enter_without_end)
{
	struct probe probe;

	probe_start(&probe, 0, 1);
	probe.encores = 100000;
	enter(&probe, 0);
	ck_assert_uint_eq(probe.completed, 100001);
	probe_end(&probe);
}
END_TEST

START_TEST(destroy_cancels_what_its_callbacks_enter)
{
	struct probe probe;

	probe_start(&probe, 1, 2);
	enter(&probe, 0);
	probe.encores = 3;
	probe_end(&probe);
	ck_assert_uint_eq(probe.cancelled, 4);
	ck_assert_uint_eq(probe.sent, 1);
}
END_TEST

START_TEST(the_past_takes_little_memory)
{
	const long long names = 10000;
	struct probe probe;
	long long before;

	probe_start(&probe, 0, 1);
	before = net_allocated_bytes();
	for (uint32_t i = 0; i < names * 3; i++)
		enter(&probe, i % names);
	ck_assert_int_le(net_allocated_bytes() - before, names * 160);
	probe_end(&probe);
}
END_TEST

START_TEST(early_offers_are_bounded)
{
	struct coll_header offer = { .type = COLL_OFFER, .size = 64 };
	struct probe probe;
	long long before;
	int rc;

	probe_start(&probe, 0, 2);
	before = net_allocated_bytes();
	while (!(rc = receive(&probe, 1, offer, 64)))
		ck_assert_uint_lt(++offer.id.generation, 100000);
	ck_assert_int_eq(rc, -ENOBUFS);
	ck_assert_int_le(net_allocated_bytes() - before,
			 net_small_tuning.held_max);

	enter(&probe, 0);
	ck_assert_uint_eq(probe.completed, 1);
	ck_assert_int_eq(receive(&probe, 1, offer, 64), 0);
	probe_end(&probe);
}
END_TEST

/*
 * To node 3 of 4, a leaf that has made its offer. Its parents are 0 in the wide
 * tree and in stripe 1, and 1 in stripe 0. A result of 1024 has 8 chunks.
 */
static const struct {
	uint32_t from;
	struct coll_header header;
	size_t payload_len;
} unsound[] = {
	{ 3, { .type = COLL_RESULT }, 0 },
	{ 4, { .type = COLL_RESULT }, 0 },
	{ 1, { .type = COLL_RESULT }, 0 },
	{ 0, { .type = COLL_MESSAGE_TYPES }, 0 },
	{ 0, { .type = COLL_RESULT, .size = 8 }, 4 },
	{ 0, { .type = COLL_RESULT, .size = UINT32_MAX }, 0 },
	{ 0, { .type = COLL_PULL }, 0 },
	{ 0, { .type = COLL_ASK }, 1 },
	{ 1, { .type = COLL_SETTLED, .size = 8 }, 0 },
	{ 1, { .type = COLL_OFFER }, 0 },
	{ 1, { .type = COLL_OFFER, .epoch = 1, .size = 65 }, 65 },
	{ 1, { .type = COLL_DATA, .size = 8 }, 8 },
	{ 0, { .type = COLL_CHUNK_0, .size = 1024 }, 128 },
	{ 1, { .type = COLL_CHUNK_0, .size = 1024 }, 127 },
	{ 1, { .type = COLL_CHUNK_0, .size = 1024, .index = 8 }, 128 },
};

START_TEST(unsound_messages_are_refused)
{
	struct probe probe;

	probe_start(&probe, 3, 4);
	enter(&probe, 0);
	ck_assert_int_eq(receive(&probe, unsound[_i].from, unsound[_i].header,
				 unsound[_i].payload_len),
			 -EPROTO);
	ck_assert_uint_eq(probe.completed, 0);
	probe_end(&probe);
}
END_TEST

START_TEST(a_lost_node_settles_nothing)
{
	const struct coll_header settled = { .type = COLL_SETTLED };
	struct probe probe;

	probe_start(&probe, 3, 4);
	enter(&probe, 0);
	membership_mark(probe.members, 0, FATE_LOST);
	ck_assert_int_eq(receive(&probe, 0, settled, 0), 0);
	ck_assert_uint_eq(probe.completed, 0);
	ck_assert_int_eq(receive(&probe, 1, settled, 0), 0);
	ck_assert_uint_eq(probe.completed, 1);
	probe_end(&probe);
}
END_TEST

START_TEST(a_chunk_counts_once)
{
	struct coll_header chunk = { .type = COLL_CHUNK_0, .size = 1024 };
	struct probe probe;

	probe_start(&probe, 3, 4);
	enter(&probe, 0);
	ck_assert_int_eq(receive(&probe, 1, chunk, 128), 0);
	ck_assert_int_eq(receive(&probe, 1, chunk, 128), -EPROTO);
	probe_end(&probe);
}
END_TEST

START_TEST(a_name_that_starts_afresh_spares_those_still_open)
{
	const struct coll_header settled = { .type = COLL_SETTLED };
	struct probe probe;
	struct coll_id id;

	probe_start(&probe, 3, 4);
	enter(&probe, 0);
	colls_enter(probe.colls, &(struct coll_request){ .is_last = true },
		    &id);
	enter(&probe, 0);
	enter(&probe, 0);
	ck_assert_uint_eq(probe.cancelled, 2);
	ck_assert_int_eq(receive(&probe, 0, settled, 0), 0);
	ck_assert_uint_eq(probe.completed, 1);
	probe_end(&probe);
	ck_assert_uint_eq(probe.cancelled, 3);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, trees_span_and_stripes_complement);
	tcase_add_test(tests, neighbours_know_each_other);
	tcase_add_test(tests, completions_may_enter_without_end);
	tcase_add_test(tests, destroy_cancels_what_its_callbacks_enter);
	tcase_add_test(tests, the_past_takes_little_memory);
	tcase_add_test(tests, early_offers_are_bounded);
	tcase_add_loop_test(tests, unsound_messages_are_refused, 0,
			    ARRAY_SIZE(unsound));
	tcase_add_test(tests, a_lost_node_settles_nothing);
	tcase_add_test(tests, a_chunk_counts_once);
	tcase_add_test(tests,
		       a_name_that_starts_afresh_spares_those_still_open);
}
