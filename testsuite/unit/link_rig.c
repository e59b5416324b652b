/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link_rig.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <string.h>

#include "fabric/worker.h"
#include "io/listen.h"
#include "io/tcp.h"
#include "util/descriptor.h"

#define TURN_LIMIT MILLISECONDS(20)

struct rig *rig_create(sa_family_t family, uint32_t node_count)
{
	struct rig *rig = mem_new(struct rig);
	struct sockaddr_storage *address = &rig->config.address;

	rig->base = mem_check(event_base_new());
	TAILQ_INIT(&rig->parties);
	rig->config.node_count = node_count;
	rig->config.transport = TRANSPORT_FABRIC_FIRST;
	memset(rig->config.key, 0x5a, LINK_KEY_BYTES);
	address->ss_family = family;
	if (family == AF_INET)
		((struct sockaddr_in *) address)->sin_addr.s_addr =
			htonl(INADDR_LOOPBACK);
	else
		((struct sockaddr_in6 *) address)->sin6_addr = in6addr_loopback;

	rig->head = rig_start(rig, LINK_HEAD);
	rig->config.head = *address;
	address_set_port(&rig->config.head, rig->head->port);
	return rig;
}

void rig_destroy(struct rig *rig)
{
	struct party *party, *next;

	TAILQ_FOREACH_SAFE (party, &rig->parties, entry, next) {
		party_kill(party);
		user_clear(&party->user);
		free(party);
	}
	event_base_free(rig->base);
	free(rig);
}

struct party *rig_start_with(struct rig *rig, uint32_t self, int listener)
{
	struct party *party = mem_new(struct party);

	rig->config.self = party->user.self = self;
	rig->config.listener = listener;
	rig->config.worker =
		rig->provider ? worker_start(&(struct worker_plan){
					.config.provider = rig->provider }) :
				NULL;
	party->port = tcp_port(listener);
	party->links =
		links_create(rig->base, &rig->config, &user_ops, &party->user);
	links_open_fabric(party->links);
	TAILQ_INSERT_TAIL(&rig->parties, party, entry);
	return party;
}

struct party *rig_start(struct rig *rig, uint32_t self)
{
	const struct sockaddr_storage *address = &rig->config.address;
	int fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK, 0);

	/* Not tcp_listen(): nothing but loopback is to reach a test. */
	ck_assert_int_ge(fd, 0);
	ck_assert_int_eq(
		bind(fd, (const struct sockaddr *) address, sizeof(*address)),
		0);
	ck_assert_int_eq(listen(fd, SOMAXCONN), 0);
	return rig_start_with(rig, self, fd);
}

static void on_turn_limit(evutil_socket_t fd, short what, void *arg)
{
}

static void run_once(struct rig *rig)
{
	struct timeval limit = clock_timeval(TURN_LIMIT);
	struct event *timer =
		mem_check(evtimer_new(rig->base, on_turn_limit, NULL));

	evtimer_add(timer, &limit);
	event_base_loop(rig->base, EVLOOP_ONCE);
	event_free(timer);
}

void rig_turn(struct rig *rig, usec_t limit, const char *awaited)
{
	if (clock_now() > limit)
		ck_abort_msg("waited in vain for: %s", awaited);
	run_once(rig);
}

void rig_run_for(struct rig *rig, usec_t span)
{
	for (usec_t end = clock_now() + span; clock_now() < end;)
		run_once(rig);
}

int rig_connect(const struct rig *rig, const struct party *party)
{
	struct sockaddr_storage address = rig->config.address;
	int fd = socket(address.ss_family, SOCK_STREAM, 0);

	ck_assert_int_ge(fd, 0);
	address_set_port(&address, party->port);
	ck_assert_int_eq(
		connect(fd, (struct sockaddr *) &address, sizeof(address)), 0);
	return fd;
}

void party_send(struct party *from, uint32_t to, enum lane_id lane, size_t len)
{
	struct user_message message = user_compose(&from->user, to, lane, len);

	(lane == LANE_URGENT ? links_send_urgent : links_send)(
		from->links, to, lane, message.parts, USER_PARTS_MAX);
	user_message_release(&message);
}

void party_kill(struct party *party)
{
	links_destroy(party->links);
	party->links = NULL;
}

void party_send_all_sizes(struct party *from, const struct party *to)
{
	static const size_t sizes[] = { 0,     1,     100,     16384,
					65536, 65537, 5 << 20, 7 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		party_send(from, to->user.self, LANE_NORMAL, sizes[i]);
	party_send(from, to->user.self, LANE_URGENT, 70000);
}

void rig_exchange(struct rig *rig, struct party *a, struct party *b)
{
	party_send_all_sizes(a, b);
	party_send_all_sizes(b, a);
	RIG_RUN_UNTIL(rig, user_has_all(&a->user, &b->user) &&
				   user_has_all(&b->user, &a->user));
}

int open_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	int count = 0;

	ck_assert_ptr_nonnull(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

rlim_t set_file_limit(rlim_t count)
{
	struct rlimit limit;
	rlim_t old;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	ck_assert_msg(count <= limit.rlim_max,
		      "this test needs a limit of %lu open files",
		      (unsigned long) count);
	old = limit.rlim_cur;
	limit.rlim_cur = count;
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	return old;
}
