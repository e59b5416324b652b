/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A head and three agents, whose envelopes are handed over at once. */
#include <stdlib.h>

#include "rpc/rpc.h"
#include "unit.h"
#include "util/builder.h"

#define NODES 3

static char *names[NODES] = { (char *) "n1", (char *) "n2", (char *) "n3" };
static struct job job = { .nspace = "j",
			  .node_names = names,
			  .node_count = NODES,
			  .rank_count = NODES };
static struct event_base *base;
static struct deadlines *deadlines;
static struct membership *members;
static struct rpc *head, *agents[NODES];

/* By node: the last call that it has got, and has yet to answer. */
static struct caller callers[NODES];
/* All that the callbacks have seen. */
static struct writer seen;

static void on_post(void *arg, uint32_t peer, const struct envelope *envelope)
{
	rpc_receive(peer == NODE_HEAD ? head : agents[peer], envelope);
}

static void on_nonsense(void *arg, uint32_t peer)
{
	builder_add(&seen, "nonsense from %d; ", (int) peer);
}

static void on_stranded(void *arg)
{
	builder_add(&seen, "stranded; ");
}

static void on_call(void *arg, const struct envelope *call)
{
	if (call->call == CALL_WITHDRAW)
		builder_add(&seen, "withdrawn; ");
	else
		*(struct caller *) arg = call->from;
}

static void on_reply(void *arg, const struct envelope *reply)
{
	static const char *const words[STATUS_COUNT] = {
		[STATUS_TIMEOUT] = "silent",
		[STATUS_UNREACHABLE] = "gone",
		[STATUS_BAD_REQUEST] = "bad"
	};
	const struct msg_way *way = reply->message;

	ck_assert_int_eq(!way, reply->status != STATUS_OK);
	if (arg)
		builder_add(&seen, "%s ", names[reply->from.address.node]);
	if (way)
		builder_add(&seen, "way %d; ", way->way);
	else
		builder_add(&seen, "%s; ", words[reply->status]);
}

static void on_done(void *arg)
{
	builder_add(&seen, "done");
}

static struct rpc *create(uint32_t self)
{
	static const struct rpc_ops ops = { .post = on_post,
					    .nonsense = on_nonsense,
					    .stranded = on_stranded };

	return rpc_create(
		&(struct rpc_config){ base, deadlines, &job, self, 1, members },
		&ops, NULL);
}

static void set_up(void)
{
	base = event_base_new();
	deadlines = deadlines_create(base, NULL, NULL);
	members = membership_create(NODES, NODES);
	head = create(NODE_HEAD);
	for (uint32_t node = 0; node < NODES; node++) {
		agents[node] = create(node);
		rpc_serve(agents[node], CALL_PING, on_call, &callers[node]);
		rpc_serve(agents[node], CALL_WITHDRAW, on_call, NULL);
	}
}

static void tear_down(void)
{
	for (uint32_t node = 0; node < NODES; node++)
		rpc_destroy(agents[node]);
	rpc_destroy(head);
	membership_destroy(members);
	deadlines_destroy(deadlines);
	event_base_free(base);
}

static void expect(const char *wanted)
{
	char *text = builder_finish(&seen);

	ck_assert_str_eq(text, wanted);
	free(text);
}

/* Until no call waits. */
static void run(void)
{
	event_base_dispatch(base);
}

static void answer(uint32_t node)
{
	rpc_reply(agents[node], &callers[node], CALL_PING,
		  &(struct msg_way){ node + 1 });
}

static uint32_t ping(uint32_t node)
{
	return rpc_call(agents[0],
			&(struct rpc_request){
				.node = node,
				REQUEST(CALL_PING, &(struct msg_bytes){ 0 }),
				.reply = on_reply });
}

static uint32_t gather(const uint32_t *nodes, uint32_t count, uint32_t timeout)
{
	return rpc_gather(head, nodes, count,
			  &(struct rpc_request){
				  REQUEST(CALL_PING, &(struct msg_bytes){ 0 }),
				  .timeout = timeout, .reply = on_reply,
				  .done = on_done, .arg = head });
}

START_TEST(a_call_gets_one_reply)
{
	ping(1);
	ck_assert(rpc_is_waiting(agents[0]));
	answer(1);
	answer(1);
	expect("way 2; ");
	ck_assert(!rpc_is_waiting(agents[0]));
}
END_TEST

START_TEST(a_call_that_is_given_up_is_withdrawn)
{
	rpc_cancel(agents[0], ping(1));
	answer(1);
	expect("withdrawn; ");
	ping(1);
	run();
	answer(1);
	expect("withdrawn; silent; ");
}
END_TEST

START_TEST(calls_fail_from_the_loop_once_their_peer_has_ended)
{
	ping(1);
	ping(2);
	membership_mark(members, 1, FATE_LEFT);
	ping(1);
	expect("");
	answer(2);
	run();
	expect("way 3; gone; gone; ");

	ping(2);
	membership_mark(members, NODE_HEAD, FATE_LEFT);
	ping(2);
	run();
	expect("stranded; gone; gone; ");
}
END_TEST

START_TEST(a_gather_says_who_did_not_answer)
{
	gather(NULL, NODES, 1);
	answer(1);
	answer(1);
	membership_mark(members, 1, FATE_LEFT);
	membership_mark(members, 2, FATE_LEFT);
	expect("n2 way 2; ");
	run();
	answer(0);
	expect("n1 silent; n3 gone; done");
}
END_TEST

START_TEST(a_gather_ends_with_its_last_answer)
{
	membership_mark(members, 1, FATE_LEFT);
	gather((uint32_t[]){ 2, 1, 2 }, 3, RPC_NO_TIMEOUT);
	answer(2);
	run();
	expect("n3 way 3; n2 gone; done");
	ck_assert_uint_eq(callers[0].number, 0);

	gather(NULL, 0, RPC_NO_TIMEOUT);
	expect("");
	run();
	expect("done");
}
END_TEST

START_TEST(a_gather_can_be_concluded_early)
{
	uint32_t number = gather(NULL, 2, RPC_NO_TIMEOUT);

	answer(0);
	rpc_conclude(head, number);
	rpc_conclude(head, number);
	expect("n1 way 1; n2 silent; done");
}
END_TEST

START_TEST(what_makes_no_sense_reaches_no_handler)
{
	struct envelope stranger = { .call = CALL_PING,
				     .from = { address_of("other", 0), 9 } };

	rpc_serve(agents[1], CALL_NODE_LOST, on_call, &callers[1]);
	rpc_tell(head, 1, CALL_NODE_LOST, &(struct msg_loss){ .node = NODES });
	rpc_tell(agents[2], 1, CALL_ALL_DEAD, NULL);
	expect("nonsense from -1; nonsense from 2; ");

	rpc_receive(agents[1], &stranger);
	stranger.from.address = address_of("j", NODES);
	rpc_receive(agents[1], &stranger);
	ck_assert_str_eq(callers[1].address.nspace, "");

	ping(2);
	rpc_reply(agents[2], &callers[2], CALL_PING,
		  &(struct msg_way){ LINK_WAY_FABRIC + 1 });
	expect("bad; ");
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_call_gets_one_reply);
	tcase_add_test(tests, a_call_that_is_given_up_is_withdrawn);
	tcase_add_test(tests,
		       calls_fail_from_the_loop_once_their_peer_has_ended);
	tcase_add_test(tests, a_gather_says_who_did_not_answer);
	tcase_add_test(tests, a_gather_ends_with_its_last_answer);
	tcase_add_test(tests, a_gather_can_be_concluded_early);
	tcase_add_test(tests, what_makes_no_sense_reaches_no_handler);
}
