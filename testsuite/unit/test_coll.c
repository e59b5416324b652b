/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collectives on many nodes, under seeded orders of delivery. */
#include "coll_net.h"
#include "unit.h"

#define SCHEDULES 300

static uint32_t pick(struct net *net, uint32_t limit)
{
	return unit_random(&net->random, limit);
}

static struct net *random_net(uint64_t seed)
{
	uint32_t node_count = 1 + unit_random(&seed, seed % 4 ? 12 : 50);

	return net_create(node_count, &net_small_tuning, seed);
}

/* A barrier, a wide or a striped one; now and then a mediated one. */
static struct round *random_round(struct net *net, uint8_t name)
{
	static const size_t sizes[] = { 0, 16, 40, 400 };
	struct round *round = net_round(net, name);

	round->size_max = sizes[pick(net, ARRAY_SIZE(sizes))];
	round->mediated = !pick(net, 4);
	return round;
}

static void enter_all_but(struct round *round, uint32_t absent)
{
	for (uint32_t i = 0; i < round->node_count; i++)
		if (round->nodes[i] != absent)
			net_enter(round, round->nodes[i]);
}

static void expect_idle(const struct net *net)
{
	for (uint32_t i = 0; i < net->node_count; i++)
		if (net->nodes[i].colls && !net->nodes[i].lost &&
		    colls_needed(net->nodes[i].colls))
			ck_abort_msg("node %u is still needed", i);
}

static const uint32_t node_counts[] = { 1, 2, 3, 4, 32, 33, 34, 100, 1000 };

START_TEST(steps_of_each_size_complete)
{
	struct net *net = net_create(node_counts[_i], NULL, _i);
	const size_t totals[] = { 0, 20 << 10, 150 << 10 };

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
		struct round *round = net_round(net, 0);

		round->size_min = round->size_max = totals[i] / net->node_count;
		net_enter_all(round);
		net_settle(net);
		net_expect(round, COLL_OK);
	}
	expect_idle(net);
	net_destroy(net);
}
END_TEST

START_TEST(little_data_takes_two_messages_a_node)
{
	struct net *net = net_create(32, NULL, 1);
	struct round *barrier = net_round(net, 0), *fence = net_round(net, 0);

	fence->size_min = fence->size_max = 3000;
	net_enter_all(barrier);
	net_enter_all(fence);
	net_settle(net);
	net_expect(fence, COLL_OK);
	ck_assert_uint_eq(net->message_count, (size_t) 2 * 2 * 31);
	net_destroy(net);
}
END_TEST

START_TEST(overlapping_ones_do_not_mix)
{
	for (uint64_t seed = 0; seed < SCHEDULES; seed++) {
		struct net *net = random_net(seed);
		struct round *rounds[8];

		for (size_t i = 0; i < ARRAY_SIZE(rounds); i++) {
			rounds[i] = random_round(net, pick(net, 3));
			net_enter_all(rounds[i]);
		}
		net_settle(net);
		for (size_t i = 0; i < ARRAY_SIZE(rounds); i++) {
			net_expect(rounds[i], COLL_OK);
			ck_assert_uint_eq(rounds[i]->mediations,
					  rounds[i]->mediated);
		}
		expect_idle(net);
		net_destroy(net);
	}
}
END_TEST

static void mark_awaited(void *arg, uint32_t node)
{
	((bool *) arg)[node] = true;
}

START_TEST(all_wait_for_the_last)
{
	for (uint64_t seed = 0; seed < SCHEDULES; seed++) {
		struct net *net = random_net(seed);
		struct round *round = random_round(net, pick(net, 2));
		uint32_t last = round->nodes[pick(net, round->node_count)];
		bool *awaited = mem_alloc(net->node_count, sizeof(bool));

		enter_all_but(round, last);
		net_settle(net);
		for (uint32_t i = 0; i < net->node_count; i++) {
			ck_assert(!round->turns[i].completed);
			ck_assert(colls_needed(net->nodes[i].colls) ==
				  round->turns[i].entered);
			colls_awaited(net->nodes[i].colls, &round->id,
				      mark_awaited, awaited);
		}
		ck_assert(awaited[last] || round->node_count == 1);
		net_enter(round, last);
		net_settle(net);
		net_expect(round, COLL_OK);
		free(awaited);
		net_destroy(net);
	}
}
END_TEST

START_TEST(a_cancel_spares_the_others_of_its_name)
{
	for (uint64_t seed = 0; seed < SCHEDULES; seed++) {
		struct net *net = random_net(seed);
		uint8_t name = pick(net, 2);
		struct round *rounds[5];
		bool doomed[ARRAY_SIZE(rounds)];

		for (size_t i = 0; i < ARRAY_SIZE(rounds); i++) {
			rounds[i] = random_round(net, name);
			net_enter_all(rounds[i]);
		}
		for (size_t i = ARRAY_SIZE(rounds); i--;) {
			net_run(net, pick(net, net->node_count * 6));
			doomed[i] = pick(net, 2);
			if (doomed[i])
				net_cancel(rounds[i]);
		}
		net_settle(net);
		for (size_t i = 0; i < ARRAY_SIZE(rounds); i++)
			if (!doomed[i])
				net_expect(rounds[i], COLL_OK);
		expect_idle(net);
		net_destroy(net);
	}
}
END_TEST

static bool any_ended_with(const struct round *round, enum coll_status status)
{
	for (uint32_t i = 0; i < round->net->node_count; i++)
		if (round->turns[i].completed &&
		    round->turns[i].status == status)
			return true;
	return false;
}

START_TEST(somebody_notices_a_node_that_left)
{
	for (uint64_t seed = 0; seed < SCHEDULES; seed++) {
		struct net *net =
			net_create(2 + seed % 30, &net_small_tuning, seed);
		struct round *round = random_round(net, 0);
		uint32_t leaver = pick(net, net->node_count);

		enter_all_but(round, leaver);
		net_run(net, pick(net, net->node_count * 3));
		net_leave(net, leaver);
		net_settle(net);
		ck_assert(any_ended_with(round, COLL_NODE_LEFT));
		ck_assert(!any_ended_with(round, COLL_OK));
		net_cancel(round);
		net_settle(net);
		expect_idle(net);
		net_destroy(net);
	}
}
END_TEST

START_TEST(a_node_that_is_not_needed_may_leave)
{
	for (uint64_t seed = 0; seed < SCHEDULES; seed++) {
		struct net *net = random_net(seed);
		struct round *round = random_round(net, 0);

		net_enter_all(round);
		while (net_run(net, 1))
			for (uint32_t i = 0; i < net->node_count; i++)
				if (net->nodes[i].colls &&
				    round->turns[i].entered &&
				    !colls_needed(net->nodes[i].colls))
					net_leave(net, i);
		net_expect(round, COLL_OK);
		net_destroy(net);
	}
}
END_TEST

static struct net *recovering_net(uint64_t seed)
{
	return net_create_recovering(1 + unit_random(&seed, seed % 4 ? 12 : 50),
				     seed);
}

/* The root and the nodes near it are the hard cases, so they die most. */
static void lose_one(struct net *net)
{
	uint32_t node = pick(net, 1 + pick(net, net->node_count));

	if (!net->nodes[node].lost)
		net_lose(net, node);
}

static void dismiss_the_lost(struct net *net)
{
	for (uint32_t i = 0; i < net->node_count; i++)
		if (net->nodes[i].lost && net->nodes[i].colls)
			net_leave(net, i);
}

START_TEST(survivors_agree_on_one_result)
{
	for (uint64_t seed = _i; seed < (uint64_t) SCHEDULES * 6; seed += 2) {
		struct net *net = recovering_net(seed);
		uint32_t late = pick(net, net->node_count * 2);
		struct round *rounds[3];

		for (size_t i = 0; i < ARRAY_SIZE(rounds); i++) {
			rounds[i] = random_round(net, pick(net, 2));
			enter_all_but(rounds[i], late);
		}
		for (uint32_t losses = 1 + pick(net, 4); losses--;) {
			net_run(net, pick(net, net->node_count * 12));
			lose_one(net);
			if (pick(net, 2))
				dismiss_the_lost(net);
		}
		net_settle(net);

		/* A survivor may come long after the lost have gone. */
		dismiss_the_lost(net);
		for (size_t i = 0; i < ARRAY_SIZE(rounds); i++)
			if (late < net->node_count &&
			    rounds[i]->turns[late].is_member)
				net_enter(rounds[i], late);
		net_settle(net);
		for (size_t i = 0; i < ARRAY_SIZE(rounds); i++)
			net_expect(rounds[i], COLL_OK);
		expect_idle(net);
		net_destroy(net);
	}
}
END_TEST

static void dismiss_the_finished(const struct round *round)
{
	struct net *net = round->net;

	for (uint32_t i = 0; i < net->node_count; i++)
		if (net->nodes[i].colls && round->turns[i].completed)
			net_leave(net, i);
}

/* Returns whether the collective was still going on. */
static bool lose_at(uint64_t seed, uint32_t victim, size_t moment)
{
	struct net *net = net_create_recovering(7, seed);
	struct round *round = random_round(net, 0);
	bool in_time;

	net_enter_all(round);
	in_time = net_run(net, moment) == moment;
	/* It falls silent, and the others hear of that only much later. */
	net_silence(net, victim);
	net_settle(net);
	if (seed % 2)
		dismiss_the_finished(round);
	net_lose(net, victim);
	net_settle(net);
	net_expect(round, COLL_OK);
	net_destroy(net);
	return in_time;
}

START_TEST(any_node_may_be_lost_at_any_moment)
{
	for (uint64_t seed = 0; seed < 16; seed++)
		for (size_t moment = 0; lose_at(seed, _i, moment);)
			moment++;
}
END_TEST

START_TEST(a_result_past_the_limit_is_refused)
{
	struct tree_shape_tuning tuning = net_small_tuning;

	tuning.result_max = 1000;
	for (uint32_t size = 100; size < 1200; size += 37) {
		struct net *net = net_create(10, &tuning, size);
		struct round *round = net_round(net, 0);

		round->size_min = round->size_max = size;
		net_enter_all(round);
		net_settle(net);
		ck_assert(any_ended_with(round, COLL_OK) == (size == 100));
		ck_assert(any_ended_with(round, COLL_TOO_BIG) == (size > 100));
		net_cancel(round);
		round = net_round(net, 0);
		net_enter_all(round);
		net_settle(net);
		net_expect(round, COLL_OK);
		net_destroy(net);
	}
}
END_TEST

static const uint32_t metered_counts[] = { 2, 3, 8, 40 };

START_TEST(no_node_holds_more_than_twice_the_result)
{
	const long long total = 4 << 20;
	struct net *net = net_create(metered_counts[_i], NULL, _i);
	struct round *round = net_round(net, 0);

	net->metered = true;
	round->size_min = round->size_max = total / net->node_count;
	net_enter_all(round);
	net_settle(net);
	net_expect(round, COLL_OK);
	for (uint32_t i = 0; i < net->node_count; i++) {
		/* One percent for headers and lists. */
		ck_assert_int_le(net->nodes[i].peak_bytes,
				 2 * total + total / 100);
		ck_assert_int_ge(net->nodes[i].peak_bytes, total * 9 / 10);
		ck_assert_int_le(net->nodes[i].bytes, total / 100);
	}
	net_destroy(net);
}
END_TEST

START_TEST(much_data_waits_where_it_is)
{
	struct net *net = net_create(8, NULL, 1);
	struct round *round = net_round(net, 0);

	net->metered = true;
	round->size_min = round->size_max = 256 << 10;
	enter_all_but(round, 0);
	net_settle(net);
	ck_assert_int_le(net->nodes[0].peak_bytes, 8 << 10);
	net_destroy(net);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, steps_of_each_size_complete, 0,
			    ARRAY_SIZE(node_counts));
	tcase_add_test(tests, little_data_takes_two_messages_a_node);
	tcase_add_test(tests, overlapping_ones_do_not_mix);
	tcase_add_test(tests, all_wait_for_the_last);
	tcase_add_test(tests, a_cancel_spares_the_others_of_its_name);
	tcase_add_test(tests, somebody_notices_a_node_that_left);
	tcase_add_test(tests, a_node_that_is_not_needed_may_leave);
	tcase_add_loop_test(tests, survivors_agree_on_one_result, 0, 2);
	tcase_add_loop_test(tests, any_node_may_be_lost_at_any_moment, 0, 7);
	tcase_add_test(tests, a_result_past_the_limit_is_refused);
	tcase_add_loop_test(tests, no_node_holds_more_than_twice_the_result, 0,
			    ARRAY_SIZE(metered_counts));
	tcase_add_test(tests, much_data_waits_where_it_is);
}
