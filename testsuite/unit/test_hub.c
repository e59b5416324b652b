/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hub: published names, and collectives among the jobs a, b and c. */
#include <string.h>

#include "session/hub.h"
#include "unit.h"

#define CALLS_MAX 128
#define UNANSWERED STATUS_COUNT

static struct hub *hub;
static uint32_t last_call;
/* By the call's number. */
static struct {
	enum status status;
	struct blob *body;
} replies[CALLS_MAX];

/* A job's peer is the letter of its name. */
static void on_deliver(void *arg, uint32_t peer, const struct envelope *reply)
{
	ck_assert_int_eq(reply->call, CALL_REPLY);
	ck_assert_uint_eq(peer, (uint8_t) reply->to.nspace[0]);
	ck_assert_int_eq(replies[reply->from.number].status, UNANSWERED);
	replies[reply->from.number].status = reply->status;
	replies[reply->from.number].body = blob_ref(reply->body);
}

/* Takes over `body`. */
static void post(const char *job, enum call call, uint32_t number,
		 struct blob *body)
{
	struct envelope envelope = {
		.call = call,
		.to = address_of(NSPACE_HUB, NODE_HEAD),
		.from = { address_of(job, NODE_HEAD), number },
		.body = body ? body : blob_create(0),
	};

	hub_post(hub, (uint8_t) job[0], &envelope);
	blob_unref(envelope.body);
}

static uint32_t ask(const char *job, enum call call, struct blob *body)
{
	ck_assert_uint_lt(++last_call, CALLS_MAX);
	replies[last_call].status = UNANSWERED;
	post(job, call, last_call, body);
	return last_call;
}

static void expect_status(uint32_t number, enum status status)
{
	ck_assert_int_eq(replies[number].status, status);
}

static void set_up(void)
{
	hub = hub_create(on_deliver, NULL);
	post("a", CALL_JOIN, 0, NULL);
	post("b", CALL_JOIN, 0, NULL);
	post("c", CALL_JOIN, 0, NULL);
}

static void tear_down(void)
{
	hub_destroy(hub);
	for (; last_call; last_call--) {
		blob_unref(replies[last_call].body);
		replies[last_call].body = NULL;
	}
}

/* About the one key "key". Even ranks are on one node, and odd on another. */
static uint32_t ask_name(const char *job, enum call call,
			 struct name_request request)
{
	struct name name = { .key = "key", .value = job, .value_len = 1 };

	request.host = request.rank % 2 ? "n2" : "n1";
	request.count = 1;
	request.names = &name;
	return ask(job, call,
		   blob_from_record(TYPE_OF(name_request), &request));
}

static uint32_t publish(const char *job, enum name_range range,
			enum name_life life)
{
	return ask_name(job, CALL_PUBLISH,
			(struct name_request){ .range = range, .life = life });
}

static uint32_t look_up(const char *job, uint32_t rank, bool wait)
{
	return ask_name(job, CALL_LOOKUP,
			(struct name_request){ .rank = rank,
					       .range = RANGE_SESSION,
					       .wait_for = wait });
}

START_TEST(a_name_is_seen_within_its_range)
{
	enum name_range range = _i;
	const struct {
		const char *job;
		uint32_t rank;
		bool sees;
	} seekers[] = {
		{ "a", 0, true },
		{ "a", 2, range != RANGE_PROCESS },
		{ "a", 1, range >= RANGE_JOB },
		{ "b", 0, range == RANGE_NODE || range == RANGE_SESSION },
		{ "b", 1, range == RANGE_SESSION },
	};

	expect_status(publish("a", range, LIFE_SESSION), STATUS_OK);
	expect_status(publish("a", range, LIFE_SESSION), STATUS_DUPLICATE);
	for (size_t i = 0; i < ARRAY_SIZE(seekers); i++)
		expect_status(look_up(seekers[i].job, seekers[i].rank, false),
			      seekers[i].sees ? STATUS_OK : STATUS_NOT_FOUND);
}
END_TEST

START_TEST(a_name_lasts_as_long_as_asked)
{
	enum name_life life = _i;

	publish("a", RANGE_SESSION, life);
	expect_status(look_up("b", 0, false), STATUS_OK);
	post("a", CALL_FORGET, 0, blob_copy("\0\0\0", 4));
	expect_status(look_up("b", 0, false),
		      life <= LIFE_JOB ? STATUS_OK : STATUS_NOT_FOUND);
	hub_peer_ended(hub, 'a');
	expect_status(look_up("b", 0, false),
		      life == LIFE_SESSION ? STATUS_OK : STATUS_NOT_FOUND);
}
END_TEST

START_TEST(a_name_for_one_reader_goes_to_the_oldest_that_still_waits)
{
	uint32_t withdrawn = look_up("b", 0, true);
	uint32_t oldest = look_up("b", 1, true), next = look_up("c", 0, true);

	post("b", CALL_WITHDRAW, withdrawn, NULL);
	publish("a", RANGE_SESSION, LIFE_FIRST_READ);
	expect_status(withdrawn, UNANSWERED);
	expect_status(oldest, STATUS_OK);
	expect_status(next, UNANSWERED);
	post("c", CALL_RETIRE, 0, NULL);
	expect_status(next, STATUS_UNREACHABLE);
}
END_TEST

START_TEST(the_store_refuses_past_its_limit_and_recovers)
{
	/* Lookups that wait share this one request, so the test stays small. */
	struct name name = { .key = "key",
			     .value_len = NAME_REQUEST_MAX - 256 };
	struct name_request request = { .host = "n1",
					.range = RANGE_SESSION,
					.wait_for = 1,
					.count = 1,
					.names = &name };
	void *value = mem_alloc(name.value_len, 1);
	uint32_t held = 0;
	struct blob *body;

	name.value = value;
	body = blob_from_record(TYPE_OF(name_request), &request);
	while (replies[ask("a", CALL_LOOKUP, blob_ref(body))].status ==
	       UNANSWERED)
		held++;
	expect_status(last_call, STATUS_LIMIT);
	ck_assert_uint_eq(held, 63);
	post("a", CALL_WITHDRAW, 1, NULL);
	expect_status(ask("a", CALL_LOOKUP, body), UNANSWERED);
	free(value);
}
END_TEST

/* `others` has a letter for each job. Each job brings its own name. */
static uint32_t meet_in(const char *job, const char *others,
			uint32_t generation)
{
	char names[2][NSPACE_BYTES] = { "" };
	struct msg_cross_job share = { .others = names,
				       .data = job,
				       .data_len = 1,
				       .may_repeat = generation,
				       .generation = generation };

	for (; *others; others++)
		names[share.other_count++][0] = *others;
	return ask(job, CALL_CROSS_JOB,
		   blob_from_record(TYPE_OF(msg_cross_job), &share));
}

static uint32_t meet(const char *job, const char *others)
{
	return meet_in(job, others, 0);
}

static uint32_t context_of(uint32_t number, const char *data)
{
	struct msg_cross_job_result met;

	expect_status(number, STATUS_OK);
	ck_assert(record_decode(blob_reader(replies[number].body),
				TYPE_OF(msg_cross_job_result), &met,
				NO_BOUNDS));
	ck_assert_uint_eq(met.count, strlen(data));
	for (uint32_t i = 0; i < met.count; i++) {
		ck_assert_uint_eq(met.shares[i].data_len, 1);
		ck_assert_mem_eq(met.shares[i].data, data + i, 1);
	}
	free(met.shares);
	return met.context;
}

START_TEST(jobs_that_meet_get_all_data_and_one_new_context)
{
	uint32_t first = meet("a", "bc"), second = meet("b", "ac"), context;

	expect_status(first, UNANSWERED);
	context = context_of(meet("c", "ab"), "abc");
	ck_assert_uint_eq(context_of(first, "abc"), context);
	ck_assert_uint_eq(context_of(second, "abc"), context);
	ck_assert_uint_ne(context_of(meet("a", ""), "a"), context);
}
END_TEST

START_TEST(a_job_whose_mediator_is_lost_gets_the_same_reply_again)
{
	uint32_t context;

	meet_in("a", "b", 1);
	context = context_of(meet_in("b", "a", 1), "ab");
	expect_status(meet_in("b", "a", 2), UNANSWERED);
	ck_assert_uint_eq(context_of(meet_in("a", "b", 1), "ab"), context);
	ck_assert_uint_ne(context_of(meet_in("a", "b", 2), "ba"), context);
}
END_TEST

START_TEST(nobody_waits_for_a_job_that_is_gone)
{
	uint32_t waiting = meet("a", "b");

	hub_peer_ended(hub, 'c');
	expect_status(waiting, UNANSWERED);
	hub_peer_ended(hub, 'b');
	expect_status(waiting, STATUS_UNREACHABLE);
	expect_status(meet("a", "b"), STATUS_UNREACHABLE);
}
END_TEST

START_TEST(a_head_cannot_join_a_second_job)
{
	struct envelope call = {
		.call = CALL_DESCRIBE,
		.to = address_of("a2", NODE_HEAD),
		.from = { address_of("b", 0), ++last_call },
	};

	post("a2", CALL_JOIN, 0, NULL);
	replies[last_call].status = UNANSWERED;
	hub_post(hub, 'b', &call);
	expect_status(last_call, STATUS_NOT_FOUND);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, a_name_is_seen_within_its_range, 0,
			    RANGE_COUNT);
	tcase_add_loop_test(tests, a_name_lasts_as_long_as_asked, 0,
			    LIFE_COUNT);
	tcase_add_test(
		tests,
		a_name_for_one_reader_goes_to_the_oldest_that_still_waits);
	tcase_add_test(tests, the_store_refuses_past_its_limit_and_recovers);
	tcase_add_test(tests, jobs_that_meet_get_all_data_and_one_new_context);
	tcase_add_test(tests,
		       a_job_whose_mediator_is_lost_gets_the_same_reply_again);
	tcase_add_test(tests, nobody_waits_for_a_job_that_is_gone);
	tcase_add_test(tests, a_head_cannot_join_a_second_job);
}
