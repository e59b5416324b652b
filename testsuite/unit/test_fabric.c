/* SPDX-License-Identifier: GPL-2.0-or-later */
/* src/fabric on libfabric's software providers, over the loopback address. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/device.h"
#include "fabric/library.h"
#include "fabric/pace.h"
#include "fabric/shm.h"
#include "station.h"
#include "util/mem.h"

enum {
	RXD,
	RXM,
	NATIVE,
	PROVIDER_COUNT
};

static const char *provider(int which)
{
	if (which != NATIVE)
		return which == RXD ? "udp;ofi_rxd" : "tcp;ofi_rxm";

	ck_assert_ptr_null(library_enter());
	library_leave();
	return libfabric.version() < FI_VERSION(1, 18) ? "net" : "tcp";
}

static struct station *open_on(int which)
{
	struct fabric_config config = station_config(provider(which));

	return station_open(&config);
}

static void exchange(struct station *a, struct station *b, uint32_t count)
{
	station_send(a, station_connect(a, b), count);
	station_send(b, station_connect(b, a), count);
	RUN_UNTIL(a->received == count && b->received == count);
}

START_TEST(messages_of_all_sizes_arrive_and_then_it_rests)
{
	struct station *a = open_on(_i), *b = open_on(_i);

	ck_assert_str_eq(fabric_provider(a->fabric), provider(_i));
	exchange(a, b, 300);
	ck_assert_uint_gt(a->writable_calls, 0);

	/* A descriptor that stayed readable would give thousands of turns. */
	stations_run_for(MILLISECONDS(50));
	ck_assert_uint_lt(stations_run_for(MILLISECONDS(100)), 30);
	ck_assert_uint_eq(a->received + b->received, 600);
}
END_TEST

START_TEST(many_strangers_send_to_one)
{
	struct station *hub = open_on(_i);
	const uint32_t senders = 20, each = 10;

	for (uint32_t i = 0; i < senders; i++) {
		struct station *sender = open_on(_i);

		station_connect(sender, hub);
		station_send(sender, &sender->streams[0], each);
	}
	RUN_UNTIL(hub->received == senders * each);
	for (uint32_t id = 1; id <= senders; id++)
		ck_assert_uint_eq(hub->received_from[id], each);
}
END_TEST

START_TEST(peers_are_added_while_the_provider_holds_messages_back)
{
	struct station *hub = open_on(_i), *sender = open_on(_i);
	const uint32_t count = 2 * SLOTS_TO_RECEIVE;

	hub->keeps_slots = true;
	station_send(sender, station_connect(sender, hub), count);
	RUN_UNTIL(hub->received == SLOTS_TO_RECEIVE);
	stations_run_for(MILLISECONDS(50));

	station_connect(hub, open_on(_i));
	station_connect(hub, sender);
	hub->keeps_slots = false;
	for (uint32_t slot = 0; slot < SLOTS_TO_RECEIVE; slot++)
		fabric_repost(hub->fabric, slot);
	RUN_UNTIL(hub->received == count);
}
END_TEST

START_TEST(dead_peers_take_no_room_and_no_cpu)
{
	struct station *a = open_on(_i), *b = open_on(_i), *dead[10];

	for (size_t i = 0; i < ARRAY_SIZE(dead); i++)
		dead[i] = open_on(_i);
	for (size_t i = 0; i < ARRAY_SIZE(dead); i++) {
		struct stream *stream = station_connect(a, dead[i]);

		station_close(dead[i]);
		station_send(a, stream, 1000);
	}
	exchange(a, b, 50);

	stations_run_for(MILLISECONDS(200));
	ck_assert_uint_lt(stations_run_for(MILLISECONDS(100)), 200);
}
END_TEST

START_TEST(ipv6_works)
{
	struct fabric_config config = { .provider = provider(_i) };
	struct sockaddr_in6 *source = (struct sockaddr_in6 *) &config.source;
	struct station *a, *b;

	source->sin6_family = AF_INET6;
	source->sin6_addr = in6addr_loopback;
	/* Two endpoints could not share it. */
	source->sin6_port = htons(6820);
	a = station_open(&config);
	b = station_open(&config);
	exchange(a, b, 10);
}
END_TEST

START_TEST(it_binds_to_the_given_address)
{
	struct sockaddr_in address;
	size_t len;
	const void *name = fabric_name(open_on(_i)->fabric, &len);

	ck_assert_uint_eq(len, sizeof(address));
	memcpy(&address, name, len);
	ck_assert_uint_eq(ntohl(address.sin_addr.s_addr), INADDR_LOOPBACK);
}
END_TEST

/* Nothing is sent to these addresses. */
START_TEST(the_address_vector_grows)
{
	struct station *a = open_on(_i), *b = open_on(_i);
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(1) };
	/* ofi_rxd is made for 1024 peers, and beyond that its close hangs. */
	uint32_t count = _i == RXD ? 1000 : 16384;
	fabric_addr_t peer;

	for (uint32_t i = 0; i < count; i++) {
		address.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1 + i);
		ck_assert_int_eq(fabric_add_peer(a->fabric, &address,
						 sizeof(address), &peer),
				 0);
	}
	exchange(a, b, 10);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
	static char big[FABRIC_MESSAGE_MAX];
	struct iovec parts[] = { { big, sizeof(big) }, { big, 1 } };
	struct station *a = open_on(NATIVE);
	fabric_addr_t self = station_connect(a, a)->peer, other;
	size_t len;

	fabric_name(a->fabric, &len);
	ck_assert_uint_eq(station_connect(a, a)->peer, self);
	ck_assert_int_eq(fabric_add_peer(a->fabric, big, 0, &other), -EINVAL);
	ck_assert_int_eq(fabric_add_peer(a->fabric, big, len + 1, &other),
			 -EINVAL);
	ck_assert_int_eq(fabric_add_peer(a->fabric, big, len, &other),
			 -EHOSTUNREACH);
	ck_assert_int_eq(station_send_raw(a, self, parts, 2), -EMSGSIZE);
	parts[1].iov_len = SIZE_MAX;
	ck_assert_int_eq(station_send_raw(a, self, parts, 2), -EMSGSIZE);
}
END_TEST

START_TEST(names_are_taken_as_people_type_them)
{
	static const char *const names[][2] = {
		{ " TCP; ofi_RXM ", "tcp;ofi_rxm" },
		{ "tcp;rxm", "tcp;ofi_rxm" },
		{ "Udp", "udp;ofi_rxd" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct fabric_config config = station_config(names[i][0]);

		ck_assert_str_eq(fabric_provider(station_open(&config)->fabric),
				 names[i][1]);
	}
}
END_TEST

START_TEST(a_wrong_setting_is_named)
{
	static const char *const cases[][2] = {
		{ "nosuch", "cannot use provider nosuch: it has none of that" },
		{ "nosuch", "udp;ofi_rxd" },
		{ "efa", "provider efa: the node has no RDMA device" },
		{ "efa-direct", "name the provider efa" },
		{ "^tcp", "malformed" },
		{ "tcp;", "malformed" },
		{ "tcp\033[2J", "malformed" },
		{ " ", "no RDMA device; name a provider" },
	};
	struct fabric_config config;

	setenv("SYSFS_PATH", "/nonexistent", 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		config = station_config(cases[i][0]);
		station_expect_failure(&config, cases[i][1]);
	}

	config = station_config("udp");
	config.domain = "nosuch0";
	station_expect_failure(&config, "has no domain nosuch0 (it has ");
	config.domain = "lo";
	station_open(&config);
}
END_TEST

static bool is_loaded(const char *soname)
{
	return dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

START_TEST(without_a_device_nothing_is_loaded)
{
	struct fabric_config config = station_config(NULL);

	setenv("SYSFS_PATH", "/nonexistent", 1);
	ck_assert(!fabric_device_present());
	station_expect_failure(&config, "the node has no RDMA device");
	ck_assert(!is_loaded("libibverbs.so.1"));
	ck_assert(!is_loaded("libfabric.so.1"));
}
END_TEST

START_TEST(the_admins_environment_is_kept_where_it_is_safe)
{
	unsetenv("FI_EFA_FORK_SAFE");
	unsetenv("FI_EFA_MR_CACHE_ENABLE");
	setenv("FI_EFA_USE_HUGE_PAGE", "1", 1);
	setenv("FI_HMEM", "cuda", 1);
	fabric_prepare_environment();
	ck_assert_pstr_eq(getenv("FI_HMEM"), "system");
	ck_assert_pstr_eq(getenv("FI_EFA_USE_HUGE_PAGE"), "1");
	ck_assert_pstr_eq(getenv("FI_EFA_FORK_SAFE"), NULL);
	ck_assert_pstr_eq(getenv("FI_EFA_MR_CACHE_ENABLE"), "0");
}
END_TEST

START_TEST(signal_handlers_are_put_back)
{
	struct sigaction action;

	unsetenv("IPATH_NO_BACKTRACE");
	unsetenv("HFI_NO_BACKTRACE");
	ck_assert(signal(SIGTERM, SIG_IGN) != SIG_ERR);
	open_on(RXD);
	sigaction(SIGTERM, NULL, &action);
	ck_assert(action.sa_handler == SIG_IGN);
}
END_TEST

static struct station *carry_on(const char *name)
{
	struct fabric_config config = station_config(name);

	return station_open_carried(&config);
}

START_TEST(workers_pass_messages_of_all_sizes_and_load_nothing_here)
{
	const char *name = _i ? "tcp;ofi_rxm" : "udp;ofi_rxd";
	struct station *a = carry_on(name), *b = carry_on(name);

	ck_assert_str_eq(worker_provider(a->worker), name);
	assert_contains(worker_describe(a->worker), "/libfabric.so.1) opens ");
	exchange(a, b, 500);
	ck_assert_uint_gt(a->writable_calls, 0);
	ck_assert(!is_loaded("libfabric.so.1"));
}
END_TEST

START_TEST(bad_peers_do_not_hold_a_worker_up)
{
	struct station *a = carry_on("tcp;ofi_rxm"),
		       *b = carry_on("tcp;ofi_rxm");
	struct station *dead = carry_on("tcp;ofi_rxm");
	struct stream *nobody = &a->streams[a->stream_count++];
	struct stream *stream = station_connect(a, dead);

	ck_assert_int_eq(worker_send(a->worker, stream->peer + 1, NULL, 0),
			 -EINVAL);
	station_close(dead);
	ck_assert_int_gt(wait(NULL), 0);
	nobody->peer = worker_add_peer(a->worker, "?", 1);
	station_send(a, nobody, 20);
	RUN_UNTIL(nobody->sent == 20 && a->peer_failure &&
		  a->failed_peer == nobody->peer);
	assert_contains(a->peer_failure, "refuses the peer's address");
	station_send(a, stream, 1000);
	exchange(a, b, 100);
}
END_TEST

START_TEST(a_worker_closes_from_any_state_and_its_child_ends)
{
	struct fabric_config config = station_config("udp");
	int descriptors = count_entries("/proc/self/fd");
	struct station *a, *b;

	station_close(station_start(&config));
	a = station_start(&config);
	a->close_in_callback = true;
	RUN_UNTIL(a->opened);

	a = carry_on("udp");
	b = carry_on("udp");
	b->close_in_callback = true;
	station_send(a, station_connect(a, b), 1000);
	RUN_UNTIL(b->received);
	station_close(a);

	config.provider = "nosuch";
	a = station_start(&config);
	a->close_in_callback = true;
	RUN_UNTIL(a->failure);
	assert_contains(a->failure, "cannot use provider nosuch");

	for (int i = 0; i < 5; i++)
		ck_assert_int_gt(wait(NULL), 0);
	ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
	worker_close(NULL);
}
END_TEST

START_TEST(a_close_from_any_state_leaves_nothing)
{
	struct fabric_config config = station_config(provider(_i));
	struct station *a, *b;
	bool loses_descriptors;
	struct stream *to_b;
	int descriptors;

	station_close(open_on(_i));
	loses_descriptors =
		_i == RXM && libfabric.version() >= FI_VERSION(2, 0);
	descriptors = count_entries("/proc/self/fd");

	station_close(open_on(_i));
	config.provider = "nosuch";
	station_expect_failure(&config, "nosuch");
	ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);

	/* From a callback and outside one, with messages under way. */
	a = open_on(_i);
	b = open_on(_i);
	to_b = station_connect(a, b);
	station_send(a, to_b, 1);
	RUN_UNTIL(b->received);
	station_send(a, to_b, 1000);
	b->close_in_callback = true;
	RUN_UNTIL(!b->fabric);
	station_close(a);
	/* 2.x's ofi_rxm loses descriptors of its own once it has connected. */
	if (!loses_descriptors)
		ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);

	/* While connecting, from outside a callback and from one. */
	for (int in_callback = 0; in_callback < 2; in_callback++) {
		descriptors = count_entries("/proc/self/fd");
		a = open_on(_i);
		b = open_on(_i);
		station_send(a, station_connect(a, b), 1000);
		a->close_in_callback = in_callback;
		RUN_UNTIL(!in_callback || !a->fabric);
		station_close(a);
		station_close(b);
		/* A TCP provider may lose the one connection that is half made.
		 */
		if (!loses_descriptors)
			ck_assert_int_le(count_entries("/proc/self/fd"),
					 descriptors + 1);
	}
}
END_TEST

START_TEST(only_shared_files_that_we_write_are_removed)
{
	char *name = mem_printf("pmix_fab-test:%d", getpid());
	int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
	struct fabric_config config = station_config("udp");
	bool writable = _i;

	station_open(&config);
	ck_assert(fd >= 0 && !ftruncate(fd, 1));
	ck_assert(mmap(NULL, 1, PROT_READ | (writable ? PROT_WRITE : 0),
		       MAP_SHARED, fd, 0) != MAP_FAILED);
	close(fd);
	fabric_remove_shared_files();
	ck_assert_int_eq(shm_unlink(name), writable ? -1 : 0);
	free(name);
}
END_TEST

START_TEST(it_says_when_descriptors_run_out)
{
	struct fabric_config config = station_config("udp");
	struct rlimit before, none;
	struct station *station;

	getrlimit(RLIMIT_NOFILE, &before);
	none = (struct rlimit){ 0, before.rlim_max };
	setrlimit(RLIMIT_NOFILE, &none);
	station = station_start(&config);
	setrlimit(RLIMIT_NOFILE, &before);

	ck_assert_ptr_null(station->failure);
	RUN_UNTIL(station->failure);
	assert_contains(station->failure, strerror(EMFILE));
}
END_TEST

START_TEST(polling_is_quick_when_busy_and_backs_off)
{
	struct pace pace = { .polled = true, .busy = true };

	ck_assert_uint_le(pace_next_poll(&pace), 50);
	pace.quiet = MILLISECONDS(400);
	ck_assert_uint_le(pace_next_poll(&pace), MILLISECONDS(1));
	pace.quiet = SECONDS(600);
	ck_assert_uint_eq(pace_next_poll(&pace), MILLISECONDS(10));
	pace.busy = false;
	pace.quiet = FABRIC_ALERT - 1;
	ck_assert_uint_le(pace_next_poll(&pace), 500);
	pace.quiet = SECONDS(600);
	ck_assert_uint_eq(pace_next_poll(&pace), MILLISECONDS(200));
	pace.polled = false;
	ck_assert_uint_eq(pace_next_poll(&pace), SECONDS(1));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, stations_set_up, stations_tear_down);
	tcase_add_loop_test(tests, only_shared_files_that_we_write_are_removed,
			    0, 2);
	tcase_add_loop_test(tests,
			    messages_of_all_sizes_arrive_and_then_it_rests, 0,
			    PROVIDER_COUNT);
	tcase_add_loop_test(tests, many_strangers_send_to_one, 0,
			    PROVIDER_COUNT);
	tcase_add_loop_test(
		tests, peers_are_added_while_the_provider_holds_messages_back,
		0, PROVIDER_COUNT);
	tcase_add_loop_test(tests, dead_peers_take_no_room_and_no_cpu, 0,
			    PROVIDER_COUNT);
	tcase_add_loop_test(tests, ipv6_works, 0, PROVIDER_COUNT);
	tcase_add_loop_test(tests, a_close_from_any_state_leaves_nothing, 0,
			    PROVIDER_COUNT);
	tcase_add_loop_test(tests, it_binds_to_the_given_address, 0,
			    PROVIDER_COUNT);
	tcase_add_loop_test(tests, the_address_vector_grows, 0, PROVIDER_COUNT);
	tcase_add_test(tests, bad_arguments_are_refused);
	tcase_add_test(tests, names_are_taken_as_people_type_them);
	tcase_add_test(tests, a_wrong_setting_is_named);
	tcase_add_test(tests, without_a_device_nothing_is_loaded);
	tcase_add_test(tests, the_admins_environment_is_kept_where_it_is_safe);
	tcase_add_test(tests, signal_handlers_are_put_back);
	tcase_add_loop_test(
		tests, workers_pass_messages_of_all_sizes_and_load_nothing_here,
		0, 2);
	tcase_add_test(tests, bad_peers_do_not_hold_a_worker_up);
	tcase_add_test(tests,
		       a_worker_closes_from_any_state_and_its_child_ends);
	tcase_add_test(tests, it_says_when_descriptors_run_out);
	tcase_add_test(tests, polling_is_quick_when_busy_and_backs_off);
}
