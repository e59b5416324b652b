/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Nodes of two ranks each, with real links on loopback and a stand-in head. */
#include <arpa/inet.h>
#include <string.h>

#include "fence/inquiry_answers.h"
#include "fence/rank_coll.h"
#include "io/listen.h"
#include "recovery/saved_results.h"
#include "unit.h"
#include "util/descriptor.h"

#define NODES_MAX 48
#define PENDING STATUS_COUNT

static struct site {
	struct step step;
	struct node node;
	/* Of its last meeting or call. */
	enum status status;
	size_t bytes;
	bool is_deaf;
} sites[NODES_MAX];

static struct {
	/* Its own, so that a test can stop it. */
	struct event_base *base;
	struct deadlines *deadlines;
	struct links *links;
	struct membership *members;
	struct rpc *rpc;
	struct saved_results *saved_results;
	bool is_stopped;
	/* The gravest report, and the answers to the inquiry that it led to. */
	enum stall_reason reason;
	uint32_t absent_count;
	struct missing_rank missing_rank;
} head;

static struct event_base *base;
static struct job *job;
static bool recovers;

#define RUN_UNTIL(condition) \
	while (!(condition)) \
	turn()

static void turn(void)
{
	struct timeval span = clock_timeval(MILLISECONDS(1));

	event_base_loopexit(base, &span);
	event_base_dispatch(base);
	if (!head.is_stopped)
		event_base_loop(head.base, EVLOOP_NONBLOCK);
}

static void on_message(void *arg, uint32_t peer, uint8_t type,
		       struct blob *message)
{
	struct node *node = arg;
	struct envelope envelope;

	if (type == MESSAGE_COLLECTIVE) {
		ck_assert(sites[node->self].is_deaf ||
			  !rank_colls_receive(node->rank_colls, peer, message));
		return;
	}
	ck_assert(envelope_open(&envelope, message));
	rpc_receive(node ? node->rpc : head.rpc, &envelope);
	blob_unref(envelope.body);
}

static void on_joined(void *arg, uint32_t peer)
{
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	ck_abort_msg("%s", why);
}

static void on_overdue(void *arg, usec_t limit)
{
}

static void on_head_post(void *arg, uint32_t peer,
			 const struct envelope *envelope)
{
	links_post(head.links, peer, envelope);
}

static void on_absent(void *arg, const struct envelope *reply)
{
	const struct msg_absent *absent = reply->message;

	ck_assert_ptr_nonnull(absent);
	head.absent_count += absent->count;
	if (absent->named_count)
		head.missing_rank = absent->named[0];
}

static void on_stalled(void *arg, const struct envelope *call)
{
	const struct msg_stall *stall = call->message;

	if (stall->reason >= STALL_TIMEOUT && head.reason < STALL_TIMEOUT)
		rpc_gather(head.rpc, NULL, job->node_count,
			   &(struct rpc_request){ REQUEST(CALL_INQUIRE, stall),
						  .reply = on_absent });
	if (stall->reason > head.reason)
		head.reason = stall->reason;
}

static void on_ping(void *arg, const struct envelope *call)
{
	rpc_reply(arg, &call->from, CALL_PING, &(struct msg_way){ 0 });
}

static struct links *open_links(struct event_base *on,
				struct links_config *config, struct node *node)
{
	static const struct links_ops ops = { .receive = on_message,
					      .joined = on_joined,
					      .trouble = on_trouble };

	config->self = node ? node->self : LINK_HEAD;
	config->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	ck_assert(!bind(config->listener, (struct sockaddr *) &config->address,
			sizeof(config->address)) &&
		  !listen(config->listener, SOMAXCONN));
	return links_create(on, config, &ops, node);
}

static void start(uint32_t count)
{
	static const struct node_ops node_ops = { .overdue = on_overdue };
	static const struct rpc_ops head_ops = { .post = on_head_post };
	static const char *names[NODES_MAX];
	static uint32_t rank_node[2 * NODES_MAX];
	struct step step = { .settings.number[SETTING_TIMEOUT] = 300,
			     .settings.number[SETTING_RECOVERY] = recovers,
			     .node_names = names,
			     .node_count = count,
			     .rank_node = rank_node,
			     .rank_count = 2 * count,
			     .cwd = "",
			     .multi_prog = "" };
	struct links_config config = { .node_count = count,
				       .transport = TRANSPORT_TCP };

	for (uint32_t rank = 0; rank < step.rank_count; rank++) {
		rank_node[rank] = rank / 2;
		names[rank / 2] = "n";
	}
	job = job_create(&step, NULL, 0);
	*(struct sockaddr_in *) &config.address =
		(struct sockaddr_in){ AF_INET, .sin_addr.s_addr =
						       htonl(INADDR_LOOPBACK) };

	head.base = event_base_new();
	head.deadlines = deadlines_create(head.base, NULL, NULL);
	head.members = membership_create(count, 0);
	head.rpc = rpc_create(
		&(struct rpc_config){ head.base, head.deadlines, job, NODE_HEAD,
				      RPC_NO_TIMEOUT, head.members },
		&head_ops, NULL);
	head.saved_results = saved_results_create(head.rpc, head.members);
	rpc_serve(head.rpc, CALL_STALLED, on_stalled, NULL);
	head.links = open_links(head.base, &config, NULL);
	config.head = config.address;
	address_set_port(&config.head, tcp_port(config.listener));

	base = event_base_new();
	for (step.node = 0; step.node < count; step.node++) {
		struct site *site = &sites[step.node];
		struct node *node = &site->node;

		site->step = step;
		node_init(node, base, &site->step, job, &node_ops, NULL);
		node->rank_colls = rank_colls_create(node);
		inquiry_answers_serve(node);
		node->links = open_links(base, &config, node);
		rpc_serve(node->rpc, CALL_PING, on_ping, node->rpc);
	}
}

static void tear_down(void)
{
	for (uint32_t i = 0; i < job->node_count; i++) {
		rank_colls_destroy(sites[i].node.rank_colls);
		links_destroy(sites[i].node.links);
		node_fini(&sites[i].node);
	}
	links_destroy(head.links);
	saved_results_destroy(head.saved_results);
	rpc_destroy(head.rpc);
	membership_destroy(head.members);
	deadlines_destroy(head.deadlines);
	event_base_free(head.base);
	event_base_free(base);
	job_destroy(job);
}

static void on_done(void *arg, const struct rank_coll_result *result)
{
	struct site *site = arg;

	site->status = result->status;
	site->bytes = result->data ? result->data->len : 0;
}

/* Only even ranks come early. */
static bool has_arrived(void *arg, uint32_t rank)
{
	return rank % 2 == 0;
}

/* Of `ranks`, which has a digit for each, or with "" of all. */
static struct rank_coll *open_fence(uint32_t node, const char *ranks,
				    uint32_t timeout)
{
	static const struct rank_coll_ops ops = { .done = on_done,
						  .has_arrived = has_arrived };
	struct member members[10] = { { job->nspace, RANK_ALL } };
	struct proc_set proc_set;

	for (size_t i = 0; ranks[i]; i++)
		members[i] = (struct member){ job->nspace,
					      (uint32_t) (ranks[i] - '0') };
	ck_assert(proc_set_init(&proc_set, job, PROC_SET_FENCE, NULL, members,
				*ranks ? strlen(ranks) : 1));
	sites[node].status = PENDING;
	return rank_coll_open(sites[node].node.rank_colls, &proc_set, timeout,
			      &ops, &sites[node]);
}

static void enter_fence(uint32_t node, const char *ranks, uint32_t timeout)
{
	struct blob *data = blob_copy("abc", 3);

	rank_coll_enter(open_fence(node, ranks, timeout), data);
	blob_unref(data);
}

static void expect_end(uint32_t node, enum status status, size_t bytes)
{
	RUN_UNTIL(sites[node].status != PENDING);
	ck_assert_int_eq(sites[node].status, status);
	ck_assert_uint_eq(sites[node].bytes, bytes);
	ck_assert_uint_eq(sites[node].node.entered_count, 0);
}

static void fence_all(void)
{
	for (uint32_t node = 0; node < job->node_count; node++)
		enter_fence(node, "", 0);
	for (uint32_t node = 0; node < job->node_count; node++)
		expect_end(node, STATUS_OK, 3 * job->node_count);
}

static void on_pong(void *arg, const struct envelope *reply)
{
	((struct site *) arg)->status = reply->status;
}

START_TEST(past_32_nodes_the_first_fence_spares_the_head_all_questions)
{
	static const uint32_t counts[] = { 32, 33, NODES_MAX };
	bool exchanged = counts[_i] > 32;
	struct site *caller = &sites[counts[_i] - 1];

	start(counts[_i]);
	fence_all();
	/* The contacts travel beside the first, and so have come by the second.
	 */
	fence_all();
	head.is_stopped = true;

	/* Two leaves of the tree, which have not yet spoken. */
	caller->status = PENDING;
	rpc_call(caller->node.rpc,
		 &(struct rpc_request){
			 .node = counts[_i] - 2,
			 REQUEST(CALL_PING, &(struct msg_bytes){ 0 }),
			 .timeout = exchanged ? 60 : 1,
			 .reply = on_pong,
			 .arg = caller });
	RUN_UNTIL(caller->status != PENDING);
	ck_assert_int_eq(caller->status,
			 exchanged ? STATUS_OK : STATUS_TIMEOUT);
}
END_TEST

START_TEST(a_fence_of_some_ranks_needs_only_their_nodes)
{
	start(4);
	enter_fence(0, "16", 0);
	enter_fence(3, "61", 0);
	expect_end(0, STATUS_OK, 6);
	expect_end(3, STATUS_OK, 6);
}
END_TEST

START_TEST(a_fence_that_times_out_names_the_absent_and_was_never_begun)
{
	start(3);
	enter_fence(0, "", 1);
	enter_fence(2, "", 0);
	open_fence(1, "", 0);
	sites[1].node.ranks[1].state = RANK_STARTED;
	for (uint32_t node = 0; node < 3; node++)
		expect_end(node, STATUS_TIMEOUT, 0);
	RUN_UNTIL(!rpc_is_waiting(head.rpc));
	ck_assert_int_eq(head.reason, STALL_TIMEOUT);
	ck_assert_uint_eq(head.absent_count, 1);
	ck_assert_uint_eq(head.missing_rank.rank, 3);
	ck_assert_int_eq(head.missing_rank.absence, ABSENCE_NO_INIT);
	fence_all();
}
END_TEST

START_TEST(a_fence_fails_if_a_member_has_finalised_and_exited)
{
	start(2);
	sites[1].node.ranks[1].state = RANK_FINALIZED;
	sites[1].node.ranks[1].exited = true;
	enter_fence(0, "", 0);
	open_fence(1, "", 0);
	expect_end(0, STATUS_UNREACHABLE, 0);
	expect_end(1, STATUS_UNREACHABLE, 0);
	RUN_UNTIL(!rpc_is_waiting(head.rpc));
	ck_assert_int_eq(head.missing_rank.absence, ABSENCE_EXITED);
}
END_TEST

START_TEST(a_node_stands_in_for_its_dead_member)
{
	start(2);
	membership_mark_dead(sites[0].node.members, 3);
	membership_mark_dead(sites[1].node.members, 3);
	enter_fence(0, "03", 0);
	expect_end(0, STATUS_OK, 3);
}
END_TEST

START_TEST(without_the_head_only_what_was_entered_fails)
{
	start(2);
	enter_fence(0, "", 0);
	membership_mark(sites[0].node.members, NODE_HEAD, FATE_LEFT);
	expect_end(0, STATUS_UNREACHABLE, 0);
	open_fence(1, "", 0);
	membership_mark(sites[1].node.members, NODE_HEAD, FATE_LEFT);
	ck_assert_int_eq(sites[1].status, PENDING);
}
END_TEST

START_TEST(a_result_outlasts_the_nodes_that_had_it)
{
	recovers = true;
	start(3);
	sites[2].is_deaf = true;
	for (uint32_t node = 0; node < 3; node++)
		enter_fence(node, "", 0);
	expect_end(0, STATUS_OK, 9);
	expect_end(1, STATUS_OK, 9);

	ck_assert(!rank_colls_wind_up(sites[0].node.rank_colls));
	ck_assert(!rank_colls_wind_up(sites[1].node.rank_colls));
	/* One of the two is the node that the head asks to send it. */
	if (_i) {
		event_base_loop(head.base, EVLOOP_ONCE);
		membership_mark(head.members, _i - 1, FATE_LOST);
	}
	RUN_UNTIL(rank_colls_wind_up(sites[0].node.rank_colls) &&
		  rank_colls_wind_up(sites[1].node.rank_colls));
	RUN_UNTIL(!links_backlog(sites[0].node.links) &&
		  !links_backlog(sites[1].node.links));

	membership_mark(sites[2].node.members, 0, FATE_LEFT);
	expect_end(2, STATUS_OK, 9);
	enter_fence(2, "", 0);
	expect_end(2, STATUS_UNREACHABLE, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, tear_down);
	tcase_add_loop_test(tests, a_result_outlasts_the_nodes_that_had_it, 0,
			    3);
	tcase_add_loop_test(
		tests,
		past_32_nodes_the_first_fence_spares_the_head_all_questions, 0,
		3);
	tcase_add_test(tests, a_fence_of_some_ranks_needs_only_their_nodes);
	tcase_add_test(
		tests,
		a_fence_that_times_out_names_the_absent_and_was_never_begun);
	tcase_add_test(tests,
		       a_fence_fails_if_a_member_has_finalised_and_exited);
	tcase_add_test(tests, a_node_stands_in_for_its_dead_member);
	tcase_add_test(tests, without_the_head_only_what_was_entered_fails);
}
