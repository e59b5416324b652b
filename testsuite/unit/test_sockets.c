/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The links' sockets against strangers, shortage and silence. */
#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/tcp.h"
#include "link/sockets.h"
#include "link_rig.h"
#include "util/descriptor.h"

START_TEST(another_key_is_not_let_in)
{
	struct rig *rig = rig_create(AF_INET, 2);
	struct party *impostor, *a;

	rig->config.key[0] ^= 1;
	impostor = rig_start(rig, 0);
	party_send(impostor, LINK_HEAD, LANE_NORMAL, 10);
	RIG_RUN_UNTIL(rig, impostor->user.ended);
	ck_assert_ptr_nonnull(strstr(impostor->user.last_why, "another step"));
	ck_assert_uint_eq(rig->head->user.peers.count, 0);

	rig->config.key[0] ^= 1;
	a = rig_start(rig, 0);
	rig_exchange(rig, a, rig->head);
	rig_destroy(rig);
}
END_TEST

static bool is_closed(int fd)
{
	char byte;
	ssize_t got = recv(fd, &byte, 1, MSG_DONTWAIT);

	ck_assert_msg(got <= 0, "a stranger was answered");
	return !got || errno != EAGAIN;
}

START_TEST(strangers_are_bounded_and_hold_nobody_up)
{
	struct rig *rig = rig_create(AF_INET, 1);
	uint8_t garbage[4096];
	int before = open_descriptors(), fds[3 * SOCKETS_STRANGERS_MAX];
	const int count = ARRAY_SIZE(fds);
	uint64_t seed = 1;
	struct party *a;

	for (size_t i = 0; i < sizeof(garbage); i++)
		garbage[i] = (uint8_t) unit_random(&seed, 256);
	/* Garbage, the start of a header, and silence. */
	for (int i = 0; i < count; i++) {
		size_t len = i % 4 == 0 ? sizeof(garbage) : i % 4 != 1;

		fds[i] = rig_connect(rig, rig->head);
		ck_assert_int_eq(write(fds[i], garbage, len), len);
		event_base_loop(rig->base, EVLOOP_NONBLOCK);
		ck_assert_int_le(open_descriptors(),
				 before + i + 1 + SOCKETS_STRANGERS_MAX);
	}
	a = rig_start(rig, 0);
	rig_exchange(rig, a, rig->head);

	for (int i = 0; i < count; i++) {
		if (i % 4 != 1)
			RIG_RUN_UNTIL(rig, is_closed(fds[i]));
		close(fds[i]);
	}
	/* The node's listener, and both ends of its connection. */
	RIG_RUN_UNTIL(rig, open_descriptors() == before + 3);
	ck_assert_uint_eq(rig->head->user.peers.count, 1);
	rig_destroy(rig);
}
END_TEST

START_TEST(a_lack_of_descriptors_is_reported_without_spinning)
{
	struct rig *rig = rig_create(AF_INET, 2);
	struct party *a = rig_start(rig, 0), *b;
	unsigned turns = 0;
	rlim_t old;

	RIG_RUN_UNTIL(rig, a->user.joined);
	b = rig_start(rig, 1);
	old = set_file_limit(0);
	RIG_RUN_UNTIL(rig, rig->head->user.troubles);
	ck_assert_ptr_nonnull(strstr(rig->head->user.last_why, "open files"));
	for (usec_t end = clock_now() + MILLISECONDS(400); clock_now() < end;
	     turns++)
		rig_turn(rig, UINT64_MAX, "");
	ck_assert_uint_lt(turns, 50);

	set_file_limit(old);
	RIG_RUN_UNTIL(rig, b->user.joined);
	set_file_limit(0);
	party_send(a, 1, LANE_NORMAL, 10);
	RIG_RUN_UNTIL(rig, a->user.troubles);
	ck_assert(user_peer(&a->user, 1)->troubles[LINK_TROUBLE_FATAL]);
	set_file_limit(old);
	rig_destroy(rig);
}
END_TEST

static struct party *restart_head(struct rig *rig, usec_t silence_limit)
{
	party_kill(rig->head);
	rig->config.silence_limit = silence_limit;
	rig->head = rig_start(rig, LINK_HEAD);
	address_set_port(&rig->config.head, rig->head->port);
	return rig->head;
}

/* The node has a loop of its own, which we stop running. */
START_TEST(a_stopped_process_is_not_silent)
{
	struct rig *rig = rig_create(AF_INET, 1);
	struct event_base *own = event_base_new(), *shared = rig->base;
	struct party *head, *a;

	head = restart_head(rig, SECONDS(1));
	rig->base = own;
	a = rig_start(rig, 0);
	rig->base = shared;
	RIG_RUN_UNTIL(rig,
		      (event_base_loop(own, EVLOOP_NONBLOCK), a->user.joined));

	party_send(head, 0, LANE_NORMAL, 16 << 20);
	party_send(head, 0, LANE_URGENT, 16 << 20);
	rig_run_for(rig, MILLISECONDS(3300));
	ck_assert_uint_eq(head->user.ended, 0);
	RIG_RUN_UNTIL(rig, (event_base_loop(own, EVLOOP_NONBLOCK),
			    user_has_all(&a->user, &head->user)));
	rig_destroy(rig);
	event_base_free(own);
}
END_TEST

static bool enter_own_network(void)
{
	return !unshare(CLONE_NEWNET) || !unshare(CLONE_NEWUSER | CLONE_NEWNET);
}

static void set_loopback(bool up)
{
	struct ifreq request = { .ifr_name = "lo" };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	request.ifr_flags = up ? IFF_UP : 0;
	ck_assert_int_eq(ioctl(fd, SIOCSIFFLAGS, &request), 0);
	close(fd);
}

/* Node 0 is idle, and node 1 has data on its way. */
START_TEST(a_machine_that_is_cut_off_is_silent)
{
	struct party *nodes[2];
	struct rig *rig;

	ck_assert(enter_own_network());
	set_loopback(true);
	rig = rig_create(AF_INET, 2);
	restart_head(rig, SECONDS(1));
	for (uint32_t i = 0; i < 2; i++)
		nodes[i] = rig_start(rig, i);
	RIG_RUN_UNTIL(rig, nodes[0]->user.joined && nodes[1]->user.joined);

	set_loopback(false);
	party_send(nodes[1], LINK_HEAD, LANE_NORMAL, 10);
	party_send(rig->head, 1, LANE_NORMAL, 1 << 20);
	RIG_RUN_UNTIL(rig, rig->head->user.ended == 2 && nodes[0]->user.ended &&
				   nodes[1]->user.ended);
	for (uint32_t i = 0; i < 2; i++) {
		ck_assert_int_eq(user_peer(&rig->head->user, i)->end,
				 LINK_END_SILENT);
		ck_assert_int_eq(user_peer(&nodes[i]->user, LINK_HEAD)->end,
				 LINK_END_SILENT);
	}
	rig_destroy(rig);
}
END_TEST

/* The seconds from its last answer until the kernel gives up, and to its first
 * try. */
static int keep_alive_span(usec_t limit, bool outlast, int *idle)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0), interval, probes;
	socklen_t len = sizeof(int);

	tcp_keep_alive(fd, limit, outlast);
	ck_assert(
		!getsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle, &len) &&
		!getsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval, &len) &&
		!getsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &probes, &len));
	close(fd);
	return *idle + interval * probes;
}

START_TEST(the_head_gives_up_before_a_node_resets_it)
{
	for (usec_t limit = SECONDS(2); limit <= LINK_SILENCE_MAX;
	     limit += SECONDS(1)) {
		int idle, head = keep_alive_span(limit, false, &idle);
		int node = keep_alive_span(limit, true, &idle);

		ck_assert_int_gt(node - idle, head);
	}
}
END_TEST

static bool may_make_network(void)
{
	pid_t child = fork();
	int status = 1;

	if (!child)
		_exit(!enter_own_network());
	waitpid(child, &status, 0);
	if (status)
		puts("SKIP: a cut-off machine, which needs a network namespace");
	fflush(stdout);
	return !status;
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, another_key_is_not_let_in);
	tcase_add_test(tests, strangers_are_bounded_and_hold_nobody_up);
	tcase_add_test(tests,
		       a_lack_of_descriptors_is_reported_without_spinning);
	tcase_add_test(tests, a_stopped_process_is_not_silent);
	tcase_add_test(tests, the_head_gives_up_before_a_node_resets_it);
	if (may_make_network())
		tcase_add_test(tests, a_machine_that_is_cut_off_is_silent);
}
