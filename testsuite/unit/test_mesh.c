/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The links' logic in virtual time: delivery, cost, the relay and ends. */
#include <string.h>

#include "link_step.h"

#define MEGABYTE ((size_t) 1 << 20)
/* Many trips on the virtual network, but less than any timer of the links. */
#define NO_WAIT MILLISECONDS(50)

static const enum transport transports[] = { TRANSPORT_TCP, TRANSPORT_FABRIC,
					     TRANSPORT_RELAY };

static struct test_step *pair_over(int index)
{
	return test_step_pair(index, transports[index],
			      transports[index] == TRANSPORT_FABRIC ? "fake" :
								      NULL);
}

static void start_any_kind(struct test_step *step, uint32_t node,
			   uint64_t *seed)
{
	static const struct {
		enum transport transport;
		const char *provider;
	} kinds[] = { { TRANSPORT_AUTO, "one" },
		      { TRANSPORT_AUTO, "one" },
		      { TRANSPORT_AUTO, "other" },
		      { TRANSPORT_AUTO, NULL },
		      { TRANSPORT_RELAY, NULL } };
	size_t kind = unit_random(seed, ARRAY_SIZE(kinds));

	test_step_start(step, node, kinds[kind].transport,
			kinds[kind].provider);
}

static uint32_t target_of(uint32_t node, int which, uint32_t count)
{
	const uint32_t targets[] = { LINK_HEAD, node / 4, (node + 1) % count,
				     (node * 7 + 3) % count };

	return targets[which];
}

START_TEST(mixed_nodes_deliver_in_order_and_leave)
{
	static const uint32_t counts[] = { 1, 2, 3, 5, 17, 33, 100, 1000 };
	uint32_t count = counts[_i];
	struct test_step *step = test_step_create(count, _i);
	uint64_t seed = _i;

	for (uint32_t turn = 0; turn < 3 * count; turn++) {
		uint32_t node = turn % count;

		if (turn < count)
			start_any_kind(step, node, &seed);
		for (int i = 0; i < 4; i++)
			test_step_send(step, node, target_of(node, i, count),
				       unit_random(&seed, LANES),
				       unit_random(&seed, 40) ? 100 : 150000);
		link_net_run_for(step->net, unit_random(&seed, 100000 / count));
	}
	test_step_settle(step);
	for (uint32_t node = 0; node < count; node++) {
		for (int i = 0; i < 4; i++)
			ck_assert(test_step_delivered(
				step, node, target_of(node, i, count)));
		ck_assert_uint_eq(mesh_backlog(mesh_of(step, node)), 0);
		mesh_leave(mesh_of(step, node));
	}
	link_net_run_for(step->net, NO_WAIT);
	for (uint32_t node = 0; node < count; node++)
		ck_assert(user_of(step, node)->left);
	ck_assert_uint_eq(user_of(step, LINK_HEAD)->ended, count);
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

/* The frames that the head handles while a tree starts, talks and leaves. */
static size_t head_frames_for(uint32_t count)
{
	struct test_step *step = test_step_create(count, 1);
	const struct link_host *head = host_at(step, LINK_HEAD);
	size_t frames;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t near[] = { i ? (i - 1) / 2 : 0, 2 * i + 1, 2 * i + 2 };

		test_step_start(step, i, TRANSPORT_FABRIC_FIRST, "fake");
		mesh_prepare(mesh_of(step, i), near, ARRAY_SIZE(near));
		test_step_send(step, i, near[0], LANE_NORMAL, 10);
	}
	test_step_settle(step);
	for (uint32_t i = 0; i < count; i++)
		mesh_leave(mesh_of(step, i));
	test_step_settle(step);
	ck_assert_uint_eq(user_of(step, LINK_HEAD)->ended, count);
	frames = head->frames_sent + head->frames_received;
	test_step_destroy(step);
	return frames;
}

START_TEST(the_heads_work_is_linear)
{
	ck_assert_uint_le(head_frames_for(100), 100 * 16);
	ck_assert_uint_le(head_frames_for(1000), 1000 * 16);
}
END_TEST

static void reply(struct user *user, uint32_t peer)
{
	if (user->received < 100)
		test_step_send(user->arg, user->self, peer, LANE_NORMAL, 1000);
}

START_TEST(a_small_message_costs_one_frame)
{
	struct test_step *step = pair_over(0);
	struct link_host *host = host_at(step, 0);

	for (uint32_t i = 0; i < 2; i++) {
		user_of(step, i)->on_message = reply;
		user_of(step, i)->arg = step;
	}
	host->frames_sent = host->writes = 0;
	test_step_send(step, 0, 1, LANE_NORMAL, 1000);
	test_step_settle(step);
	ck_assert_uint_eq(user_of(step, 1)->received, 100);
	ck_assert_uint_eq(host->frames_sent, 100);
	ck_assert_uint_eq(host->writes, 100);
	test_step_destroy(step);
}
END_TEST

START_TEST(much_data_never_waits_for_a_late_acknowledgement)
{
	struct test_step *step = pair_over(_i);
	usec_t idle = 0;

	for (int i = 0; i < 2000; i++)
		test_step_send(step, 0, 1, LANE_NORMAL, 10);
	test_step_send(step, 0, 1, LANE_NORMAL, 9 * MEGABYTE + 1);
	while (mesh_backlog(mesh_of(step, 0))) {
		usec_t before = link_net_now(step->net);

		test_step_advance(step, "an acknowledgement");
		idle = MAX(idle, link_net_now(step->net) - before);
	}
	ck_assert(test_step_delivered(step, 0, 1));
	ck_assert_uint_le(idle, MILLISECONDS(2));
	test_step_destroy(step);
}
END_TEST

START_TEST(a_message_may_have_many_parts)
{
	struct test_step *step = pair_over(_i);
	struct user_message whole =
		user_compose(user_of(step, 0), 1, LANE_NORMAL, 1000);
	struct blob *parts[2000];
	size_t count = 0;

	for (int i = 0; i < USER_PARTS_MAX; i++) {
		for (size_t at = 0; at < whole.parts[i]->len; at++) {
			parts[count++] = blob_slice(whole.parts[i], at, 1);
			parts[count++] = blob_create(0);
		}
	}
	mesh_send(mesh_of(step, 0), 1, LANE_NORMAL, LANE_NORMAL, parts, count);
	while (count)
		blob_unref(parts[--count]);
	user_message_release(&whole);
	STEP_RUN_UNTIL(step, test_step_delivered(step, 0, 1));
	test_step_destroy(step);
}
END_TEST

START_TEST(an_urgent_message_overtakes)
{
	struct test_step *step = pair_over(_i);

	test_step_send(step, 0, 1, LANE_NORMAL, 3 * MEGABYTE);
	test_step_send(step, 0, 1, LANE_URGENT, 100);
	STEP_RUN_UNTIL(step, test_step_delivered(step, 0, 1));
	ck_assert_uint_eq(user_peer(user_of(step, 1), 0)->normal_before_urgent,
			  0);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_node_may_start_long_after_the_rest)
{
	struct test_step *step = test_step_create(2, 1);
	size_t frames;

	test_step_start(step, 0, TRANSPORT_FABRIC_FIRST, "fake");
	test_step_send(step, 0, 1, LANE_NORMAL, 100);
	test_step_settle(step);
	frames = host_at(step, 0)->frames_sent;
	link_net_run_for(step->net, SECONDS(70));
	ck_assert_uint_eq(host_at(step, 0)->frames_sent, frames);

	test_step_start(step, 1, TRANSPORT_FABRIC_FIRST, "fake");
	link_net_run_for(step->net, NO_WAIT);
	ck_assert(test_step_delivered(step, 0, 1));
	ck_assert_int_eq(mesh_way(mesh_of(step, 0), 1), LINK_WAY_FABRIC);
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_contact_by_other_means_needs_no_head)
{
	struct test_step *step = test_step_create(2, 1);
	struct writer contact = { 0 };
	struct reader in;

	test_step_start(step, 0, TRANSPORT_TCP, NULL);
	test_step_start(step, 1, TRANSPORT_TCP, NULL);
	test_step_settle(step);
	link_net_stop(step->net, LINK_HEAD, true);

	mesh_put_contact(mesh_of(step, 1), &contact);
	in = reader_of(contact.data, contact.len - 1);
	mesh_get_contact(mesh_of(step, 0), &in);
	ck_assert(in.failed);
	in = reader_of(contact.data, contact.len);
	mesh_get_contact(mesh_of(step, 0), &in);
	ck_assert(reader_done(&in));
	free(contact.data);
	test_step_send(step, 0, 1, LANE_NORMAL, 100);
	STEP_RUN_UNTIL(step, test_step_delivered(step, 0, 1));

	link_net_stop(step->net, LINK_HEAD, false);
	link_net_kill(step->net, 1);
	link_net_run_for(step->net, NO_WAIT);
	ck_assert(user_peer(user_of(step, 0), 1)->ended);
	test_step_destroy(step);
}
END_TEST

START_TEST(simultaneous_dials_leave_one_connection)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		struct test_step *step = test_step_create(2, seed);

		for (uint32_t i = 0; i < 2; i++) {
			test_step_start(step, i, TRANSPORT_TCP, NULL);
			test_step_send(step, i, !i, LANE_NORMAL, 100);
		}
		link_net_run_for(step->net, NO_WAIT);
		for (uint32_t i = 0; i < 2; i++) {
			ck_assert(test_step_delivered(step, i, !i));
			ck_assert_uint_eq(host_at(step, i)->open_conns, 2);
			ck_assert_uint_eq(stats_at(step, i).tcp_bytes, 100);
		}
		test_step_destroy(step);
	}
}
END_TEST

START_TEST(a_firewall_costs_less_than_5_s)
{
	struct test_step *step = test_step_create(2, _i);

	for (uint32_t i = 0; i < 2; i++) {
		host_at(step, i)->firewall =
			_i ? FIREWALL_DROPS : FIREWALL_REJECTS;
		test_step_start(step, i, TRANSPORT_AUTO, NULL);
	}
	test_step_send(step, 0, 1, LANE_NORMAL, 100);
	STEP_RUN_UNTIL(step, test_step_delivered(step, 0, 1));
	ck_assert_uint_lt(link_net_now(step->net), SECONDS(1 + 2));

	/* The answer does not wait for a dial of its own. */
	test_step_send(step, 1, 0, LANE_NORMAL, 100);
	link_net_run_for(step->net, NO_WAIT);
	ck_assert(test_step_delivered(step, 1, 0));
	STEP_RUN_UNTIL(step, user_peer(user_of(step, 0), 1)
				     ->troubles[LINK_TROUBLE_TCP_PEER]);
	ck_assert_uint_eq(stats_at(step, 0).relayed_bytes, 100);
	test_step_destroy(step);
}
END_TEST

START_TEST(dials_that_are_lost_for_a_while_are_no_firewall)
{
	struct test_step *step = test_step_create(2, 1);

	for (uint32_t i = 0; i < 2; i++) {
		host_at(step, i)->firewall = FIREWALL_DROPS;
		test_step_start(step, i, TRANSPORT_AUTO, NULL);
	}
	test_step_send(step, 0, 1, LANE_NORMAL, 100);
	link_net_run_for(step->net, SECONDS(5));
	host_at(step, 0)->firewall = host_at(step, 1)->firewall = FIREWALL_OPEN;
	link_net_run_for(step->net, SECONDS(30));

	test_step_send(step, 0, 1, LANE_NORMAL, 200);
	STEP_RUN_UNTIL(step, test_step_delivered(step, 0, 1));
	ck_assert_uint_eq(stats_at(step, 0).tcp_bytes, 200);
	for (uint32_t i = 0; i < 2; i++)
		ck_assert(!user_peer(user_of(step, i), 1 - i)
				   ->troubles[LINK_TROUBLE_TCP_PEER]);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_chain_of_new_links_waits_for_one_dial)
{
	const uint32_t count = 8;
	struct test_step *step = test_step_create(count, 1);

	for (uint32_t i = 0; i < count; i++) {
		host_at(step, i)->firewall = FIREWALL_DROPS;
		test_step_start(step, i, TRANSPORT_AUTO, NULL);
	}
	for (uint32_t i = 1; i < count; i++) {
		test_step_send(step, i - 1, i, LANE_NORMAL, 100);
		STEP_RUN_UNTIL(step, test_step_delivered(step, i - 1, i));
	}
	test_step_send(step, 0, 2, LANE_NORMAL, 100);
	STEP_RUN_UNTIL(step, test_step_delivered(step, 0, 2));
	ck_assert_uint_lt(link_net_now(step->net), SECONDS(1 + 2));
	test_step_destroy(step);
}
END_TEST

START_TEST(the_relay_holds_bounded_memory)
{
	const uint32_t count = 24;
	struct test_step *step = test_step_create(count, 1);

	for (uint32_t i = 0; i < count; i++)
		test_step_start(step, i, TRANSPORT_RELAY, NULL);
	test_step_settle(step);
	link_net_stop(step->net, 0, true);
	for (uint32_t i = 1; i < count; i++) {
		test_step_send(step, i, 0, LANE_NORMAL, MEGABYTE + i);
		test_step_send(step, i, LINK_HEAD, LANE_NORMAL, 10);
	}
	test_step_settle(step);
	ck_assert_uint_eq(user_of(step, LINK_HEAD)->received, count - 1);

	link_net_stop(step->net, 0, false);
	test_step_settle(step);
	for (uint32_t i = 1; i < count; i++) {
		ck_assert(test_step_delivered(step, i, 0));
		ck_assert_uint_eq(mesh_backlog(mesh_of(step, i)), 0);
	}
	ck_assert_uint_lt(host_at(step, LINK_HEAD)->peak_backlog, 5 * MEGABYTE);
	test_step_destroy(step);
}
END_TEST

/* The user itself fails the test if a message comes after its sender's end. */
START_TEST(an_end_follows_all_that_was_sent)
{
	for (int i = 0; i < 30; i++) {
		struct test_step *step = pair_over(_i);

		link_net_run_for(step->net, i * 1000);
		test_step_send(step, 0, 1, LANE_NORMAL, 10000 * (size_t) i);
		test_step_send(step, 1, 0, LANE_NORMAL, 10);
		test_step_send(step, 0, LINK_HEAD, LANE_NORMAL, 10);
		mesh_leave(mesh_of(step, 0));
		link_net_run_for(step->net, NO_WAIT);
		ck_assert(user_of(step, 0)->left);
		ck_assert(test_step_delivered(step, 0, 1));
		ck_assert(test_step_delivered(step, 0, LINK_HEAD));
		ck_assert(user_peer(user_of(step, 1), 0)->ended);
		ck_assert_int_eq(user_peer(user_of(step, 1), 0)->end,
				 LINK_END_LEFT);

		test_step_send(step, 1, 0, LANE_NORMAL, 10);
		ck_assert_uint_eq(mesh_backlog(mesh_of(step, 1)), 0);
		test_step_destroy(step);
	}
}
END_TEST

static uint64_t bytes_counted(struct test_step *step, uint32_t node)
{
	struct links_stats stats = stats_at(step, node);

	return stats.fabric_bytes + stats.tcp_bytes + stats.relayed_bytes;
}

static void tell_head_of_bytes(struct user *user)
{
	ck_assert_uint_eq(bytes_counted(user->arg, 0), 10 * MEGABYTE);
	test_step_send(user->arg, 0, LINK_HEAD, LANE_NORMAL, 10);
}

START_TEST(final_statistics_can_reach_the_head)
{
	struct test_step *step = pair_over(_i);
	uint64_t before = bytes_counted(step, 0);

	user_of(step, 0)->on_drained = tell_head_of_bytes;
	user_of(step, 0)->arg = step;
	/* More than a window, so that some is still unsent at the leave. */
	test_step_send(step, 0, 1, LANE_NORMAL, 10 * MEGABYTE - before);
	mesh_leave(mesh_of(step, 0));
	ck_assert_uint_lt(bytes_counted(step, 0), 10 * MEGABYTE);
	STEP_RUN_UNTIL(step, user_of(step, 0)->left);
	ck_assert_uint_eq(user_of(step, LINK_HEAD)->received, 1);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_dead_nodes_last_words_precede_its_end)
{
	for (int i = 0; i < 30; i++) {
		struct test_step *step = pair_over(_i);

		for (int j = 0; j <= i % 5; j++)
			test_step_send(step, 0, 1, LANE_NORMAL, 10);
		link_net_kill(step->net, 0);
		link_net_run_for(step->net, MILLISECONDS(500));
		ck_assert(test_step_delivered(step, 0, 1));
		ck_assert_int_eq(user_peer(user_of(step, 1), 0)->end,
				 LINK_END_DIED);
		test_step_destroy(step);
	}
}
END_TEST

START_TEST(a_past_end_is_told_without_alarm)
{
	struct test_step *step = test_step_create(3, 1);
	struct writer contact = { 0 };
	struct reader in;

	for (uint32_t i = 0; i < 3; i++)
		test_step_start(step, i, TRANSPORT_FABRIC_FIRST, "fake");
	test_step_settle(step);
	mesh_put_contact(mesh_of(step, 0), &contact);
	mesh_leave(mesh_of(step, 0));
	STEP_RUN_UNTIL(step, user_of(step, 0)->left);
	link_net_kill(step->net, 0);

	mesh_watch(mesh_of(step, 1), 0);
	in = reader_of(contact.data, contact.len);
	mesh_get_contact(mesh_of(step, 2), &in);
	free(contact.data);
	test_step_send(step, 2, 0, LANE_NORMAL, 10);
	link_net_run_for(step->net, NO_WAIT);
	ck_assert(user_peer(user_of(step, 1), 0)->ended);
	ck_assert(user_peer(user_of(step, 2), 0)->ended);
	test_step_settle(step);
	ck_assert_uint_eq(test_step_troubles(step), 0);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_leave_outlasts_the_head_and_the_peer)
{
	struct test_step *step = pair_over(_i);

	link_net_stop(step->net, 1, true);
	test_step_send(step, 0, 1, LANE_NORMAL, 10);
	mesh_leave(mesh_of(step, 0));
	test_step_settle(step);
	ck_assert(!user_of(step, 0)->left);

	link_net_kill(step->net, LINK_HEAD);
	link_net_kill(step->net, 1);
	STEP_RUN_UNTIL(step, user_of(step, 0)->left);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_message_past_the_limit_is_refused)
{
	struct test_step *step = pair_over(0);
	struct blob *parts[4096];

	parts[0] = blob_create(MEGABYTE);
	for (size_t i = 1; i < ARRAY_SIZE(parts); i++)
		parts[i] = parts[0];
	mesh_send(mesh_of(step, 0), 1, LANE_NORMAL, 0, parts,
		  ARRAY_SIZE(parts));
	blob_unref(parts[0]);
	test_step_settle(step);
	ck_assert(user_peer(user_of(step, 0), 0)->troubles[LINK_TROUBLE_FATAL]);
	ck_assert_ptr_nonnull(strstr(user_of(step, 0)->last_why, "limit"));
	ck_assert_uint_eq(user_of(step, 1)->received, 0);
	test_step_destroy(step);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	const int ways = ARRAY_SIZE(transports);

	tcase_add_loop_test(tests, mixed_nodes_deliver_in_order_and_leave, 0,
			    8);
	tcase_add_test(tests, the_heads_work_is_linear);
	tcase_add_test(tests, a_small_message_costs_one_frame);
	tcase_add_loop_test(tests,
			    much_data_never_waits_for_a_late_acknowledgement, 0,
			    ways);
	tcase_add_loop_test(tests, a_message_may_have_many_parts, 0, ways);
	tcase_add_loop_test(tests, an_urgent_message_overtakes, 0, ways);
	tcase_add_test(tests, a_node_may_start_long_after_the_rest);
	tcase_add_test(tests, a_contact_by_other_means_needs_no_head);
	tcase_add_test(tests, simultaneous_dials_leave_one_connection);
	tcase_add_loop_test(tests, a_firewall_costs_less_than_5_s, 0, 2);
	tcase_add_test(tests, dials_that_are_lost_for_a_while_are_no_firewall);
	tcase_add_test(tests, a_chain_of_new_links_waits_for_one_dial);
	tcase_add_test(tests, the_relay_holds_bounded_memory);
	tcase_add_loop_test(tests, an_end_follows_all_that_was_sent, 0, ways);
	tcase_add_loop_test(tests, final_statistics_can_reach_the_head, 0,
			    ways);
	tcase_add_loop_test(tests, a_dead_nodes_last_words_precede_its_end, 0,
			    ways);
	tcase_add_test(tests, a_past_end_is_told_without_alarm);
	tcase_add_loop_test(tests, a_leave_outlasts_the_head_and_the_peer, 0,
			    ways);
	tcase_add_test(tests, a_message_past_the_limit_is_refused);
}
