/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The choice between TCP and the fabric, with made-up times and no network. */
#include "link/way_choice.h"
#include "unit.h"
#include "util/macros.h"

static const uint32_t lengths[WAY_SIZE_CLASSES] = { 100, 20000, 1 << 20 };

struct link {
	struct way_choice choice;
	uint32_t len;
	/* What a message takes by TCP and by the fabric. */
	usec_t takes[2];
	usec_t now;
};

struct tally {
	unsigned by_fabric, timed;
};

static struct link link_of(int size, usec_t by_tcp, usec_t by_fabric)
{
	return (struct link){ .len = lengths[size],
			      .takes = { by_tcp, by_fabric },
			      .now = SECONDS(1000) };
}

static struct tally send_messages(struct link *link, unsigned count)
{
	struct tally tally = { 0 };

	while (count--) {
		struct way_plan plan =
			way_choice_plan(&link->choice, link->len, link->now);
		usec_t began_at = link->now;

		way_choice_count(&link->choice, link->len);
		link->now += link->takes[plan.by_fabric];
		if (plan.is_timed)
			way_choice_note_time(&link->choice, link->len,
					     plan.by_fabric, began_at,
					     link->now);
		tally.by_fabric += plan.by_fabric;
		tally.timed += plan.is_timed;
	}
	return tally;
}

START_TEST(a_slower_fabric_gets_only_the_first_trials)
{
	struct link link = link_of(_i, 1000, 1500);
	unsigned by_fabric = send_messages(&link, 60).by_fabric;

	ck_assert_uint_ge(by_fabric, 1);
	ck_assert_uint_le(by_fabric, 3);
}
END_TEST

START_TEST(a_faster_fabric_gets_all_but_the_first_trials)
{
	struct link link = link_of(_i, 1000, 500);

	ck_assert_uint_eq(send_messages(&link, 60).by_fabric, 56);
}
END_TEST

START_TEST(a_fabric_that_barely_wins_is_not_taken)
{
	struct link link = link_of(_i, 1000, 950);

	send_messages(&link, 10);
	ck_assert_uint_eq(send_messages(&link, 50).by_fabric, 0);
}
END_TEST

START_TEST(tcp_is_not_judged_by_its_first_time)
{
	struct link link = link_of(_i, 10000, 1500);

	send_messages(&link, 1);
	link.takes[false] = 1000;
	send_messages(&link, 9);
	ck_assert_uint_eq(send_messages(&link, 50).by_fabric, 0);
}
END_TEST

START_TEST(the_choice_follows_a_change_in_either_way)
{
	struct link link = link_of(_i, MILLISECONDS(2), MILLISECONDS(4));

	send_messages(&link, 100);
	link.takes[false] = MILLISECONDS(20);
	send_messages(&link, 25);
	ck_assert_uint_ge(send_messages(&link, 64).by_fabric, 63);
	link.takes[false] = MILLISECONDS(2);
	send_messages(&link, WAY_SAMPLES * 64);
	ck_assert_uint_le(send_messages(&link, 64).by_fabric, 1);
}
END_TEST

START_TEST(a_quick_stream_is_seldom_timed)
{
	struct link link = link_of(0, 10, 20);
	struct tally tally;

	send_messages(&link, 10);
	/* They take 100 ms. */
	tally = send_messages(&link, 10000);
	ck_assert_uint_le(tally.by_fabric, 1);
	ck_assert_uint_ge(tally.timed, 5);
	ck_assert_uint_le(tally.timed, 11);
}
END_TEST

START_TEST(tcp_that_has_stalled_is_not_tried_again_soon)
{
	struct link link = link_of(_i, SECONDS(1), 1000);

	way_choice_note_tcp_stall(&link.choice, SECONDS(1));
	ck_assert_uint_eq(send_messages(&link, 60).by_fabric, 60);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	const int sizes = ARRAY_SIZE(lengths);

	tcase_add_loop_test(tests, a_slower_fabric_gets_only_the_first_trials,
			    0, sizes);
	tcase_add_loop_test(
		tests, a_faster_fabric_gets_all_but_the_first_trials, 0, sizes);
	tcase_add_loop_test(tests, a_fabric_that_barely_wins_is_not_taken, 0,
			    sizes);
	tcase_add_loop_test(tests, tcp_is_not_judged_by_its_first_time, 0,
			    sizes);
	tcase_add_loop_test(tests, the_choice_follows_a_change_in_either_way, 0,
			    sizes);
	tcase_add_test(tests, a_quick_stream_is_seldom_timed);
	tcase_add_loop_test(tests, tcp_that_has_stalled_is_not_tried_again_soon,
			    0, sizes);
}
