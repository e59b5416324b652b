/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The links on real sockets. Their logic has more tests in virtual time. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fake_fabric.h"
#include "io/tcp.h"
#include "link_rig.h"
#include "util/descriptor.h"

static struct links_stats stats_of(const struct party *party)
{
	struct links_stats stats;

	links_get_stats(party->links, &stats);
	return stats;
}

START_TEST(a_step_runs_and_leaves)
{
	struct rig *rig = rig_create(_i ? AF_INET6 : AF_INET, 2);
	struct party *a = rig_start(rig, 0), *b, *head = rig->head;

	party_send_all_sizes(a, &(struct party){ .user.self = 1 });
	party_send(head, 1, LANE_NORMAL, 10);
	RIG_RUN_UNTIL(rig, a->user.joined);
	b = rig_start(rig, 1);
	rig_exchange(rig, a, b);
	rig_exchange(rig, a, head);
	rig_exchange(rig, a, a);
	ck_assert(user_has_all(&b->user, &head->user));
	ck_assert_int_eq(links_way(a->links, 1), LINK_WAY_TCP);
	ck_assert_uint_eq(stats_of(a).tcp_bytes,
			  user_peer(&a->user, 1)->sent_bytes);

	party_send_all_sizes(a, b);
	party_send_all_sizes(a, head);
	links_leave(a->links);
	RIG_RUN_UNTIL(rig, a->user.left);
	party_kill(a);
	RIG_RUN_UNTIL(rig, b->user.ended && head->user.ended);
	ck_assert(user_has_all(&b->user, &a->user));
	ck_assert(user_has_all(&head->user, &a->user));
	ck_assert_int_eq(user_peer(&b->user, 0)->end, LINK_END_LEFT);
	ck_assert_int_eq(user_peer(&head->user, 0)->end, LINK_END_LEFT);

	party_send_all_sizes(head, b);
	links_leave(head->links);
	RIG_RUN_UNTIL(rig, head->user.left && b->user.ended == 2);
	ck_assert(user_has_all(&b->user, &head->user));
	ck_assert_int_eq(user_peer(&b->user, LINK_HEAD)->end, LINK_END_LEFT);
	ck_assert_uint_eq(a->user.troubles + b->user.troubles, 0);
	ck_assert_uint_eq(fake_fabric.opened, 0);
	rig_destroy(rig);
}
END_TEST

START_TEST(deaths_are_seen)
{
	struct rig *rig = rig_create(AF_INET, 2);
	struct party *a = rig_start(rig, 0), *b = rig_start(rig, 1);

	rig_exchange(rig, a, b);
	party_send(b, 0, LANE_URGENT, 100);
	party_send(b, LINK_HEAD, LANE_URGENT, 100);
	party_kill(b);
	RIG_RUN_UNTIL(rig, a->user.ended && rig->head->user.ended);
	ck_assert_int_eq(user_peer(&a->user, 1)->end, LINK_END_DIED);
	ck_assert_int_eq(user_peer(&rig->head->user, 1)->end, LINK_END_DIED);
	ck_assert(user_has_all(&a->user, &b->user));
	ck_assert(user_has_all(&rig->head->user, &b->user));

	party_kill(rig->head);
	RIG_RUN_UNTIL(rig, a->user.ended == 2);
	ck_assert_int_eq(user_peer(&a->user, LINK_HEAD)->end, LINK_END_DIED);
	ck_assert_uint_eq(a->user.troubles, 0);
	rig_destroy(rig);
}
END_TEST

START_TEST(a_node_without_a_head_still_talks_to_itself)
{
	struct rig *rig = rig_create(AF_INET, 2);
	struct party *a;

	party_kill(rig->head);
	if (_i)
		rig->config.head.ss_family = AF_UNSPEC;
	a = rig_start(rig, 0);
	RIG_RUN_UNTIL(rig, a->user.ended);
	ck_assert_ptr_nonnull(strstr(a->user.last_why, "cannot connect to"));
	rig_exchange(rig, a, a);
	party_send(a, 1, LANE_NORMAL, 10);
	links_leave(a->links);
	RIG_RUN_UNTIL(rig, a->user.left);
	rig_destroy(rig);
}
END_TEST

START_TEST(simultaneous_dials_leave_one_connection)
{
	struct rig *rig = rig_create(AF_INET, 2);
	struct party *a = rig_start(rig, 0), *b = rig_start(rig, 1);
	int before;

	RIG_RUN_UNTIL(rig, a->user.joined && b->user.joined);
	before = open_descriptors();
	rig_exchange(rig, a, b);
	RIG_RUN_UNTIL(rig, open_descriptors() == before + 2);
	rig_exchange(rig, a, b);
	ck_assert_int_eq(open_descriptors(), before + 2);
	ck_assert_uint_eq(stats_of(a).relayed_bytes + stats_of(b).relayed_bytes,
			  0);
	rig_destroy(rig);
}
END_TEST

/* Its contact names a port that refuses, or whose full queue drops each SYN. */
static struct party *start_behind_firewall(struct rig *rig, bool drops,
					   int *fds)
{
	struct sockaddr_storage real = rig->config.address, blocked = real;
	struct party *party = rig_start(rig, 2);
	int listener;

	party_kill(party);
	address_set_port(&real, party->port);
	listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	ck_assert_int_eq(bind(listener, (void *) &real, sizeof(real)), 0);
	ck_assert_int_eq(listen(listener, 1), 0);

	((struct sockaddr_in *) &blocked)->sin_addr.s_addr =
		htonl(INADDR_LOOPBACK + 1);
	rig->config.address = blocked;
	address_set_port(&blocked, party->port);
	fds[0] = socket(AF_INET, SOCK_STREAM, 0);
	fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	ck_assert_int_eq(bind(fds[0], (void *) &blocked, sizeof(blocked)), 0);
	if (drops) {
		ck_assert_int_eq(listen(fds[0], 0), 0);
		ck_assert_int_eq(
			connect(fds[1], (void *) &blocked, sizeof(blocked)), 0);
	}
	return rig_start_with(rig, 1, listener);
}

START_TEST(the_head_relays_past_a_firewall)
{
	struct rig *rig = rig_create(AF_INET, 3);
	struct party *a = rig_start(rig, 0), *b;
	int fds[2];

	b = start_behind_firewall(rig, _i, fds);
	party_send_all_sizes(a, b);
	RIG_RUN_UNTIL(rig, user_has_all(&b->user, &a->user));
	RIG_RUN_UNTIL(rig,
		      user_peer(&a->user, 1)->troubles[LINK_TROUBLE_TCP_PEER]);
	ck_assert_ptr_nonnull(strstr(a->user.last_why,
				     strerror(_i ? ETIMEDOUT : ECONNREFUSED)));
	ck_assert_uint_eq(stats_of(a).relayed_bytes,
			  user_peer(&a->user, 1)->sent_bytes);
	ck_assert_uint_eq(stats_of(a).fallbacks, 1);
	close(fds[0]);
	close(fds[1]);
	rig_destroy(rig);
}
END_TEST

START_TEST(traffic_moves_to_the_fabric_and_back)
{
	struct rig *rig = rig_create(AF_INET, 3);
	struct party *a, *b, *c;
	size_t sent;

	fake_fabric = (struct fake_fabric){ .delay = MILLISECONDS(2),
					    .duplicate_percent = 20 };
	rig->provider = "fake";
	a = rig_start(rig, 0);
	b = rig_start(rig, 1);
	rig->provider = "broken";
	c = rig_start(rig, 2);
	links_prepare(a->links, (uint32_t[]){ 1, 2 }, 2);
	RIG_RUN_UNTIL(rig, links_way(a->links, 1) == LINK_WAY_FABRIC &&
				   links_way(b->links, 0) == LINK_WAY_FABRIC);
	rig_exchange(rig, a, b);
	sent = user_peer(&a->user, 1)->sent_bytes;
	ck_assert_uint_eq(stats_of(a).fabric_bytes, sent);
	ck_assert_uint_ge(fake_fabric.delivered_bytes, 2 * sent);
	ck_assert_str_eq(stats_of(a).provider, "fake");

	rig_exchange(rig, a, c);
	ck_assert(user_peer(&c->user, 2)->troubles[LINK_TROUBLE_NO_FABRIC]);
	ck_assert_uint_eq(a->user.troubles, 0);

	fake_fabric.is_cut = true;
	rig_exchange(rig, a, b);
	ck_assert_int_eq(links_way(a->links, 1), LINK_WAY_TCP);
	rig_destroy(rig);
}
END_TEST

static int note_timer(const struct event_base *base, const struct event *event,
		      void *arg)
{
	return event_pending(event, EV_TIMEOUT, NULL);
}

START_TEST(idle_links_keep_no_timer)
{
	struct rig *rig = rig_create(AF_INET, 2);
	struct party *a, *b;

	rig->provider = _i ? "fake" : NULL;
	a = rig_start(rig, 0);
	b = rig_start(rig, 1);
	rig_exchange(rig, a, b);
	ck_assert(event_base_foreach_event(rig->base, note_timer, NULL));
	RIG_RUN_UNTIL(rig,
		      !event_base_foreach_event(rig->base, note_timer, NULL));
	ck_assert_uint_eq(links_backlog(a->links) + links_backlog(b->links), 0);
	rig_destroy(rig);
}
END_TEST

/* As between heads: sparse numbers, and no port but the head's. */
START_TEST(one_head_serves_4096_connections)
{
	enum {
		NODES = 4096,
		STRIDE = 1048573
	};
	struct rig *rig = rig_create(AF_INET, UINT32_MAX - 1);
	struct party **nodes = mem_alloc(NODES, sizeof(struct party *));
	struct party *head = rig->head;

	set_file_limit(2 * NODES + 100);
	rig->config.transport = TRANSPORT_RELAY;
	for (uint32_t i = 0; i < NODES; i++) {
		nodes[i] = rig_start_with(rig, i * STRIDE, -1);
		party_send(nodes[i], (i + 1) % NODES * STRIDE, LANE_NORMAL, 99);
		party_send(head, i * STRIDE, LANE_NORMAL, 99);
		if (i % 1024 == 1023)
			RIG_RUN_UNTIL(rig, head->user.joined == i + 1);
	}
	for (uint32_t i = 0; i < NODES; i++)
		RIG_RUN_UNTIL(rig, nodes[i]->user.received == 2);
	ck_assert_int_gt(open_descriptors(), 2 * NODES);

	for (uint32_t i = 0; i < NODES; i++)
		links_leave(nodes[i]->links);
	for (uint32_t i = 0; i < NODES; i++) {
		RIG_RUN_UNTIL(rig, nodes[i]->user.left);
		ck_assert_uint_eq(nodes[i]->user.troubles, 0);
		ck_assert_int_eq(user_peer(&head->user, i * STRIDE)->end,
				 LINK_END_LEFT);
	}
	ck_assert_uint_eq(head->user.ended, NODES);
	free(nodes);
	rig_destroy(rig);
}
END_TEST

static bool has_ipv6(void)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6,
					.sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int fd = socket(AF_INET6, SOCK_STREAM, 0);
	bool works = fd >= 0 && !bind(fd, (void *) &address, sizeof(address));

	if (fd >= 0)
		close(fd);
	if (!works)
		puts("SKIP: links over IPv6, as this machine has no ::1");
	fflush(stdout);
	return works;
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_step_runs_and_leaves, 0, 1 + has_ipv6());
	tcase_add_test(tests, deaths_are_seen);
	tcase_add_loop_test(tests, a_node_without_a_head_still_talks_to_itself,
			    0, 2);
	tcase_add_test(tests, simultaneous_dials_leave_one_connection);
	tcase_add_loop_test(tests, the_head_relays_past_a_firewall, 0, 2);
	tcase_add_test(tests, traffic_moves_to_the_fabric_and_back);
	tcase_add_loop_test(tests, idle_links_keep_no_timer, 0, 2);
	tcase_add_test(tests, one_head_serves_4096_connections);
}
