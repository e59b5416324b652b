/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The links' choice of way under faults, in virtual time. LINK_SCHEDULES in
 * the environment raises the number of seeded schedules.
 */
#include <string.h>

#include "link/probe.h"
#include "link_step.h"

#define NO_WAIT MILLISECONDS(50)

static uint64_t schedules(void)
{
	const char *count = getenv("LINK_SCHEDULES");

	return count ? strtoull(count, NULL, 10) : 200;
}

static bool blames_fabric(struct test_step *step, uint32_t node, uint32_t peer)
{
	return user_peer(user_of(step, node), peer)
		->troubles[LINK_TROUBLE_FABRIC_PEER];
}

START_TEST(cuts_at_random_moments_lose_nothing)
{
	for (uint64_t run = 0, seed = 0; run < schedules(); run++) {
		struct test_step *step =
			test_step_pair(run, TRANSPORT_FABRIC_FIRST, "fake");
		uint64_t sides = 1 + unit_random(&seed, 3);
		enum fabric_fault fault =
			1 + unit_random(&seed, FABRIC_FAULTS - 1);

		for (uint32_t i = 0; i < 8; i++)
			test_step_send(step, i % 2, !(i % 2), i >= 6,
				       unit_random(&seed, 200000));
		for (uint64_t i = unit_random(&seed, 50); i; i--)
			link_net_step(step->net);
		for (uint32_t i = 0; i < 2; i++) {
			if (sides >> i & 1)
				host_at(step, i)->fabric_fault = fault;
			test_step_send(step, i, !i, LANE_NORMAL, 20000);
		}

		link_net_run_for(step->net, SECONDS(2));
		ck_assert_msg(test_step_delivered(step, 0, 1) &&
				      test_step_delivered(step, 1, 0),
			      "run %lu is late", run);
		test_step_settle(step);
		for (uint32_t i = 0; i < 2; i++) {
			ck_assert_uint_eq(mesh_backlog(mesh_of(step, i)), 0);
			if (!(sides >> i & 1))
				continue;
			ck_assert_msg(blames_fabric(step, i, !i), "run %lu",
				      run);
			ck_assert_uint_eq(stats_at(step, i).fallbacks, 1);
		}
		test_step_destroy(step);
	}
}
END_TEST

static void do_anything(struct test_step *step, uint64_t *seed, bool *stopped)
{
	uint32_t node = unit_random(seed, step->node_count);
	struct link_host *host = host_at(step, node);

	switch (unit_random(seed, 12)) {
	case 0:
		host->fabric_fault = unit_random(seed, FABRIC_FAULTS);
		break;
	case 1:
		host->fabric_fault = FABRIC_FAULT_NONE;
		break;
	case 2:
		link_net_reset_conns(step->net, node);
		break;
	case 3:
		host->firewall = unit_random(seed, FIREWALL_DROPS + 1);
		break;
	case 4:
		stopped[node] = !stopped[node];
		link_net_stop(step->net, node, stopped[node]);
		break;
	case 5:
		link_net_run_for(step->net, unit_random(seed, SECONDS(2)));
		break;
	default:
		if (!stopped[node])
			test_step_send(step, node,
				       unit_random(seed, step->node_count),
				       unit_random(seed, LANES),
				       unit_random(seed, 10) ? 50 : 140000);
	}
	link_net_run_for(step->net, unit_random(seed, MILLISECONDS(3)));
}

static void run_mix_of_faults(uint64_t run)
{
	uint32_t count = 2 + run % 3;
	struct test_step *step = test_step_create(count, run);
	bool stopped[4] = { false };
	uint64_t seed = ~run;

	for (uint32_t i = 0; i < count; i++)
		test_step_start(step, i, TRANSPORT_FABRIC_FIRST,
				run % 5 ? "fake" : NULL);
	for (int i = 0; i < 80; i++)
		do_anything(step, &seed, stopped);
	for (uint32_t i = 0; i < count; i++)
		link_net_stop(step->net, i, false);
	test_step_settle(step);

	for (uint32_t i = 0; i < count * count; i++)
		if (!test_step_delivered(step, i / count, i % count) ||
		    mesh_backlog(mesh_of(step, i / count)) ||
		    user_of(step, i / count)->ended)
			ck_abort_msg("run %lu: from %u to %u", run, i / count,
				     i % count);
	test_step_destroy(step);
}

START_TEST(any_mix_of_faults_loses_nothing)
{
	/* The answer to a cross-check is lost with a second connection. */
	run_mix_of_faults(1148);
	for (uint64_t run = 0; run < schedules(); run++)
		run_mix_of_faults(run);
}
END_TEST

START_TEST(a_blocked_fabric_delays_nothing)
{
	struct test_step *step = test_step_create(2, _i);

	for (uint32_t i = 0; i < 2; i++) {
		host_at(step, i)->fabric_fault = _i;
		test_step_start(step, i, TRANSPORT_FABRIC_FIRST, "fake");
	}
	for (int i = 0; i < 100; i++) {
		test_step_send(step, 0, 1, LANE_NORMAL, 10);
		link_net_run_for(step->net, NO_WAIT);
		ck_assert(test_step_delivered(step, 0, 1));
	}
	ck_assert_int_eq(blames_fabric(step, 0, 1),
			 _i != FABRIC_FAULT_LOSES_LONG);
	test_step_destroy(step);
}
END_TEST

START_TEST(fabric_only_never_falls_back)
{
	struct test_step *step = test_step_pair(_i, TRANSPORT_FABRIC, "fake");
	struct links_stats stats;

	host_at(step, 0)->fabric_fault = _i;
	test_step_send(step, 0, 1, LANE_NORMAL, 20000);
	test_step_send(step, 0, LINK_HEAD, LANE_NORMAL, 10);
	link_net_run_for(step->net, SECONDS(12));
	ck_assert(blames_fabric(step, 0, 1));
	ck_assert(test_step_delivered(step, 0, LINK_HEAD));
	ck_assert_uint_eq(user_of(step, 1)->received, 0);
	stats = stats_at(step, 0);
	ck_assert_uint_eq(stats.tcp_bytes + stats.relayed_bytes, 0);
	ck_assert_uint_eq(stats.fallbacks, 0);
	test_step_destroy(step);
}
END_TEST

START_TEST(fabric_only_names_a_peer_that_cannot_match)
{
	struct test_step *step = test_step_create(2, 1);

	test_step_start(step, 0, TRANSPORT_FABRIC, "one");
	test_step_start(step, 1, TRANSPORT_FABRIC_FIRST, _i ? "other" : NULL);
	test_step_send(step, 0, 1, LANE_NORMAL, 10);
	link_net_run_for(step->net, NO_WAIT);
	ck_assert(blames_fabric(step, 0, 1));
	ck_assert_ptr_nonnull(
		strstr(user_of(step, 0)->last_why, _i ? "other" : "no fabric"));
	test_step_destroy(step);
}
END_TEST

START_TEST(a_short_outage_is_ridden_out)
{
	struct test_step *step = test_step_pair(
		1, _i ? TRANSPORT_FABRIC : TRANSPORT_FABRIC_FIRST, "fake");

	host_at(step, 0)->fabric_fault = FABRIC_FAULT_LOSES;
	test_step_send(step, 0, 1, LANE_NORMAL, 200000);
	link_net_run_for(step->net, _i ? SECONDS(8) : MILLISECONDS(1500));
	host_at(step, 0)->fabric_fault = FABRIC_FAULT_NONE;
	test_step_settle(step);
	ck_assert(test_step_delivered(step, 0, 1));
	ck_assert_int_eq(mesh_way(mesh_of(step, 0), 1), LINK_WAY_FABRIC);
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

/* Pings and their answers may sit behind much data, which does get through. */
START_TEST(a_congested_fabric_is_not_blamed)
{
	struct probe probe = { 0 };
	int rounds = 0;

	probe_start(&probe, 1);
	for (; probe.state == PROBE_TESTING && rounds < 1000; rounds++) {
		usec_t now = probe.deadline;

		probe_expire(&probe, now);
		probe_note_cross_check(&probe, probe.epoch, now);
		if (rounds < 100 && rounds % 5 == 0)
			probe_note_traffic(&probe);
	}
	ck_assert_int_gt(rounds, 100);
	ck_assert_int_eq(probe.state, PROBE_DOWN);
}
END_TEST

/* Each node gets a moment's work done every few seconds, or once an hour. */
START_TEST(stopped_and_starved_nodes_raise_no_alarm)
{
	for (uint64_t run = 0, seed = 0; run < 50; run++) {
		struct test_step *step = test_step_create(2, run);

		for (uint32_t i = 0; i < 2; i++)
			test_step_start(step, i,
					_i ? TRANSPORT_FABRIC :
					     TRANSPORT_FABRIC_FIRST,
					"fake");
		for (int i = 0; i < 40; i++) {
			uint32_t node = unit_random(&seed, 2);

			test_step_send(step, node, !node, LANE_NORMAL, 1000);
			link_net_run_for(step->net, unit_random(&seed, 5000));
			node = unit_random(&seed, 2);
			link_net_stop(step->net, node, true);
			link_net_run_for(
				step->net,
				i == 20 ? SECONDS(3600) :
					  unit_random(&seed, SECONDS(3)));
			link_net_stop(step->net, node, false);
		}
		test_step_settle(step);
		ck_assert_uint_eq(test_step_troubles(step), 0);
		ck_assert(test_step_delivered(step, 0, 1));
		ck_assert(test_step_delivered(step, 1, 0));
		ck_assert_int_eq(mesh_way(mesh_of(step, 0), 1),
				 LINK_WAY_FABRIC);
		test_step_destroy(step);
	}
}
END_TEST

/* Node 1 neither sends to node 0 nor watches it, so it is never told. */
START_TEST(a_peer_that_pinged_and_died_is_not_retried_for_ever)
{
	struct test_step *step = test_step_create(2, 1);

	host_at(step, 1)->fabric_fault = FABRIC_FAULT_JAMS;
	test_step_start(step, 0, TRANSPORT_FABRIC_FIRST, "fake");
	test_step_start(step, 1, TRANSPORT_FABRIC_FIRST, "fake");
	test_step_send(step, 0, 1, LANE_NORMAL, 10);
	link_net_run_for(step->net, NO_WAIT);
	link_net_kill(step->net, 0);
	test_step_settle(step);
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

START_TEST(an_endpoint_may_break_within_a_message)
{
	struct test_step *step =
		test_step_pair(1, TRANSPORT_FABRIC_FIRST, "fake");

	test_step_send(step, 0, 1, LANE_NORMAL, 3 << 20);
	test_step_send(step, 1, 0, LANE_NORMAL, 3 << 20);
	link_net_run_for(step->net, MILLISECONDS(1));
	mesh_fabric_failed(mesh_of(step, 0), "broken");
	link_net_run_for(step->net, MILLISECONDS(100));
	ck_assert(test_step_delivered(step, 0, 1));
	ck_assert(test_step_delivered(step, 1, 0));
	test_step_settle(step);
	ck_assert(user_peer(user_of(step, 0), 0)
			  ->troubles[LINK_TROUBLE_NO_FABRIC]);
	ck_assert_uint_eq(test_step_troubles(step), 1);
	ck_assert_ptr_null(stats_at(step, 0).provider);
	test_step_destroy(step);
}
END_TEST

static usec_t time_delivery(struct test_step *step, uint32_t from, uint32_t to)
{
	usec_t start = link_net_now(step->net);

	test_step_send(step, from, to, LANE_NORMAL, 100);
	STEP_RUN_UNTIL(step, test_step_delivered(step, from, to));
	return link_net_now(step->net) - start;
}

/* The longest that a request or its reply takes, after pauses of any length. */
static usec_t slowest_delivery(enum transport transport, enum firewall firewall)
{
	struct test_step *step = test_step_create(2, 1);
	usec_t slowest = 0;
	uint64_t seed = 1;

	for (uint32_t i = 0; i < 2; i++) {
		host_at(step, i)->is_polled = true;
		host_at(step, i)->firewall = firewall;
		test_step_start(step, i, transport,
				transport == TRANSPORT_TCP ? NULL : "fake");
	}
	time_delivery(step, 0, 1);
	test_step_settle(step);
	for (uint32_t i = 0; i < 600; i++) {
		uint32_t from = unit_random(&seed, 2);
		usec_t took;

		link_net_run_for(step->net, unit_random(&seed, 1000 << i % 12));
		took = time_delivery(step, from, !from);
		slowest = MAX(slowest, took);
	}
	if (transport != TRANSPORT_TCP)
		ck_assert_uint_ge(stats_at(step, 1).fabric_bytes, 20000);
	test_step_destroy(step);
	return slowest;
}

START_TEST(a_polled_fabric_is_hardly_slower_than_tcp)
{
	enum firewall firewall = _i / 2 ? FIREWALL_REJECTS : FIREWALL_OPEN;

	ck_assert_uint_le(slowest_delivery(_i % 2 ? TRANSPORT_FABRIC :
						    TRANSPORT_FABRIC_FIRST,
					   firewall),
			  slowest_delivery(TRANSPORT_TCP, firewall) +
				  MILLISECONDS(1));
}
END_TEST

/* It loses every tenth of ten messages a second, for ten minutes. */
START_TEST(a_lossy_link_does_not_flap)
{
	struct test_step *step =
		test_step_pair(1, TRANSPORT_FABRIC_FIRST, "fake");
	enum fabric_fault loss = _i ? FABRIC_FAULT_REPORTS : FABRIC_FAULT_LOSES;
	enum link_way way = LINK_WAY_FABRIC;
	unsigned int teardowns = 0;

	for (int i = 0; i < 6000; i++) {
		host_at(step, 0)->fabric_fault =
			i % 10 ? FABRIC_FAULT_NONE : loss;
		test_step_send(step, 0, 1, LANE_NORMAL, 100);
		host_at(step, 0)->fabric_fault = FABRIC_FAULT_NONE;
		for (usec_t end = link_net_now(step->net) + MILLISECONDS(100);
		     link_net_now(step->net) < end;) {
			link_net_run_for(step->net, 500);
			teardowns += way == LINK_WAY_FABRIC &&
				     mesh_way(mesh_of(step, 0), 1) != way;
			way = mesh_way(mesh_of(step, 0), 1);
		}
	}
	ck_assert_uint_gt(teardowns, 1);
	ck_assert_uint_le(teardowns, 6);
	ck_assert_int_eq(blames_fabric(step, 0, 1), _i);

	test_step_settle(step);
	ck_assert(test_step_delivered(step, 0, 1));
	ck_assert_int_eq(mesh_way(mesh_of(step, 0), 1), LINK_WAY_FABRIC);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_rare_loss_is_not_held_against_the_fabric)
{
	struct test_step *step =
		test_step_pair(1, TRANSPORT_FABRIC_FIRST, "fake");

	for (int i = 0; i < 5; i++) {
		host_at(step, 0)->fabric_fault = FABRIC_FAULT_REPORTS;
		test_step_send(step, 0, 1, LANE_NORMAL, 100);
		host_at(step, 0)->fabric_fault = FABRIC_FAULT_NONE;
		link_net_run_for(step->net, NO_WAIT);
		ck_assert_int_eq(mesh_way(mesh_of(step, 0), 1),
				 LINK_WAY_FABRIC);
		link_net_run_for(step->net, SECONDS(11 * 60));
	}
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

START_TEST(the_fabric_can_be_avoided_within_a_message)
{
	struct test_step *step = test_step_pair(
		1, _i ? TRANSPORT_FABRIC : TRANSPORT_FABRIC_FIRST, "fake");

	for (int i = 0; i < 4; i++) {
		test_step_send(step, 0, 1, LANE_NORMAL, 3 << 20);
		link_net_run_for(step->net, MILLISECONDS(1));
		mesh_avoid_fabric(mesh_of(step, 0), i % 2 == 0);
		test_step_settle(step);
		ck_assert(test_step_delivered(step, 0, 1));
		ck_assert_int_eq(mesh_way(mesh_of(step, 0), 1),
				 i % 2 ? LINK_WAY_FABRIC : LINK_WAY_TCP);
	}
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

/* Of the bytes of 200 messages, one after another. */
static uint64_t percent_by_fabric(struct test_step *step, size_t len,
				  usec_t pause)
{
	struct links_stats before = stats_at(step, 0), after;

	for (int i = 0; i < 200; i++) {
		test_step_send(step, 0, 1, LANE_NORMAL, len);
		STEP_RUN_UNTIL(step, test_step_delivered(step, 0, 1));
		link_net_run_for(step->net, pause);
	}
	after = stats_at(step, 0);
	after.fabric_bytes -= before.fabric_bytes;
	return 100 * after.fabric_bytes /
	       (after.fabric_bytes + after.tcp_bytes - before.tcp_bytes);
}

START_TEST(auto_follows_the_faster_way)
{
	static const size_t lengths[] = { 100, 50000, 300000 };
	struct test_step *step = test_step_pair(1, TRANSPORT_AUTO, "fake");

	for (int turn = 0; turn < 4; turn++) {
		link_net_set_delays(step->net, turn % 2 ? 4000 : 20, 300);
		percent_by_fabric(step, lengths[_i], MILLISECONDS(5));
		if (turn % 2)
			ck_assert_uint_ge(percent_by_fabric(step, lengths[_i],
							    MILLISECONDS(5)),
					  95);
		else
			ck_assert_uint_le(percent_by_fabric(step, lengths[_i],
							    MILLISECONDS(5)),
					  5);
	}
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_wake_up_carries_a_lone_small_message)
{
	struct test_step *step = test_step_create(2, 1);
	size_t frames;

	for (uint32_t i = 0; i < 2; i++) {
		host_at(step, i)->is_polled = true;
		test_step_start(step, i, TRANSPORT_AUTO, "fake");
	}
	time_delivery(step, 0, 1);
	test_step_settle(step);
	link_net_set_delays(step->net, 3000, 10);
	percent_by_fabric(step, 100, MILLISECONDS(4));
	ck_assert_uint_ge(percent_by_fabric(step, 100, MILLISECONDS(4)), 90);

	test_step_settle(step);
	frames = host_at(step, 0)->frames_sent;
	ck_assert_uint_eq(percent_by_fabric(step, 100, MILLISECONDS(50)), 0);
	ck_assert_uint_eq(host_at(step, 0)->frames_sent - frames, 200);
	test_step_destroy(step);
}
END_TEST

START_TEST(auto_leaves_tcp_that_stalls)
{
	struct test_step *step = test_step_pair(1, TRANSPORT_AUTO, "fake");

	link_net_set_delays(step->net, 20, 300);
	ck_assert_uint_le(percent_by_fabric(step, 100, MILLISECONDS(1)), 10);
	test_step_settle(step);
	link_net_set_delays(step->net, SECONDS(1000), 300);
	ck_assert_uint_le(time_delivery(step, 0, 1), SECONDS(2));
	test_step_destroy(step);
}
END_TEST

START_TEST(auto_loses_nothing_when_the_faster_fabric_is_cut)
{
	struct test_step *step = test_step_pair(1, TRANSPORT_AUTO, "fake");

	link_net_set_delays(step->net, 4000, 100);
	ck_assert_uint_ge(percent_by_fabric(step, 1000, MILLISECONDS(5)), 80);
	host_at(step, 0)->fabric_fault = _i;
	percent_by_fabric(step, 1000, MILLISECONDS(50));
	test_step_settle(step);
	ck_assert(test_step_delivered(step, 0, 1));
	test_step_destroy(step);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	if (getenv("LINK_SCHEDULES"))
		tcase_set_timeout(tests, 0);
	tcase_add_test(tests, cuts_at_random_moments_lose_nothing);
	tcase_add_test(tests, any_mix_of_faults_loses_nothing);
	tcase_add_loop_test(tests, a_blocked_fabric_delays_nothing, 1,
			    FABRIC_FAULTS);
	tcase_add_loop_test(tests, fabric_only_never_falls_back, 1,
			    FABRIC_FAULTS);
	tcase_add_loop_test(tests, fabric_only_names_a_peer_that_cannot_match,
			    0, 2);
	tcase_add_loop_test(tests, a_short_outage_is_ridden_out, 0, 2);
	tcase_add_loop_test(tests, stopped_and_starved_nodes_raise_no_alarm, 0,
			    2);
	tcase_add_test(tests,
		       a_peer_that_pinged_and_died_is_not_retried_for_ever);
	tcase_add_loop_test(tests, a_polled_fabric_is_hardly_slower_than_tcp, 0,
			    4);
	tcase_add_loop_test(tests, a_lossy_link_does_not_flap, 0, 2);
	tcase_add_test(tests, a_rare_loss_is_not_held_against_the_fabric);
	tcase_add_loop_test(tests, the_fabric_can_be_avoided_within_a_message,
			    0, 2);
	tcase_add_loop_test(tests, auto_follows_the_faster_way, 0, 3);
	tcase_add_test(tests, a_wake_up_carries_a_lone_small_message);
	tcase_add_test(tests, auto_leaves_tcp_that_stalls);
	tcase_add_loop_test(tests,
			    auto_loses_nothing_when_the_faster_fabric_is_cut, 1,
			    FABRIC_FAULTS);
	tcase_add_test(tests, a_congested_fabric_is_not_blamed);
	tcase_add_test(tests, an_endpoint_may_break_within_a_message);
}
