/* SPDX-License-Identifier: GPL-2.0-or-later */
/* src/fabric on libfabric's unmodified efa provider, over the emulator. */
#include <errno.h>
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/device.h"
#include "fabric/library.h"
#include "station.h"
#include "util/log.h"
#include "util/mem.h"

/* Longer than the emulator keeps its copy of the faults. */
#define FAULTS_TAKE MILLISECONDS(6)
#define NAME_BYTES 32
#define GID_DEVICE_BYTE 11
#define DEVICES_MAX 32

static char node[] = "/tmp/test_efa.XXXXXX";

/* The list ends with NULL. */
static void make_devices(char *const *devices)
{
	char *argv[DEVICES_MAX + 4] = { (char *) MAKE_NODE, node,
					(char *) "127.0.0.1" };
	int status = -1;
	pid_t child;

	for (size_t i = 0; devices[i]; i++)
		argv[3 + i] = devices[i];
	if (!(child = fork())) {
		execv(MAKE_NODE, argv);
		_exit(127);
	}
	waitpid(child, &status, 0);
	ck_assert_int_eq(status, 0);
}

static void make_node(const char *first, const char *second, const char *third)
{
	make_devices((char *[]){ (char *) first, (char *) second,
				 (char *) third, NULL });
}

static void set_up(void)
{
	ck_assert_ptr_nonnull(mkdtemp(node));
	setenv("SYSFS_PATH", node, 1);
	stations_set_up();
}

static int remove_entry(const char *path, const struct stat *status, int type,
			struct FTW *place)
{
	return remove(path);
}

static void tear_down(void)
{
	stations_tear_down();
	nftw(node, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void set_faults(const char *faults)
{
	char *draft = mem_printf("%s/draft", node);
	char *path = mem_printf("%s/faults", node);
	FILE *file = fopen(draft, "w");

	ck_assert(file && fputs(faults, file) >= 0 && !fclose(file));
	ck_assert_int_eq(rename(draft, path), 0);
	usleep(FAULTS_TAKE);
	free(draft);
	free(path);
}

static long counter_of(pid_t pid, const char *name)
{
	char *path = mem_printf("%s/counters/%s.%d", node,
				program_invocation_short_name, pid);
	FILE *file = fopen(path, "r");
	char line[64];
	long value = -1;

	ck_assert_ptr_nonnull(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, name, strlen(name)))
			value = strtol(line + strlen(name), NULL, 10);
	(void) fclose(file);
	free(path);
	return value;
}

static long counter(const char *name)
{
	return counter_of(getpid(), name);
}

static struct station *open_on(const char *domain)
{
	struct fabric_config config = station_config(NULL);

	config.domain = domain;
	return station_open(&config);
}

/* Two devices have two GIDs, like two nodes. */
static void open_pair(struct station **a, struct station **b)
{
	make_node("efa0", "efa1", NULL);
	*a = open_on("efa0");
	*b = open_on("efa1-rdm");
}

static void exchange(struct station *a, struct station *b, uint32_t count)
{
	station_send(a, station_connect(a, b), count);
	station_send(b, station_connect(b, a), count);
	RUN_UNTIL(a->received == count && b->received == count);
}

static int device_of(const struct station *station)
{
	size_t len;
	const uint8_t *name = fabric_name(station->fabric, &len);

	ck_assert_uint_eq(len, NAME_BYTES);
	return name[GID_DEVICE_BYTE];
}

static char logged[1024];

static void keep_line(enum log_level level, const char *line)
{
	(void) snprintf(logged, sizeof(logged), "%s", line);
}

START_TEST(efa_is_chosen_and_leaves_the_process_alone)
{
	uint8_t munmap_code[16];
	const void *munmap_address = (const void *) munmap;
	int shared_files = count_entries("/dev/shm");
	struct sigaction before, after;

	memcpy(munmap_code, munmap_address, sizeof(munmap_code));
	sigaction(SIGSEGV, NULL, &before);
	log_configure(keep_line, true);
	make_node("rdmap0s6", NULL, NULL);

	ck_assert(fabric_device_present());
	ck_assert_str_eq(fabric_provider(open_on(NULL)->fabric), "efa");
	assert_contains(logged, "fabric efa, domain rdmap0s6-rdm");
	assert_contains(logged, "GID fe80::7f00:1 QPN ");
	assert_contains(logged, " QKEY 0x");

	sigaction(SIGSEGV, NULL, &after);
	ck_assert(after.sa_handler == before.sa_handler);
	ck_assert_mem_eq(munmap_address, munmap_code, sizeof(munmap_code));
	ck_assert_int_le(count_entries("/dev/shm"), shared_files);
	/* The provider's default queues would take 70 MB or more. */
	ck_assert_int_lt(counter("registered_bytes"), 10 << 20);
}
END_TEST

static const struct {
	const char *faults, *evidence;
} weathers[] = {
	{ "", "received_packets" },
	{ "reorder_us=2000", "reordered" },
	{ "delay_us=3000", "received_packets" },
	{ "no_receives=60 reorder_us=300", "not_ready" },
};

START_TEST(every_message_arrives_once)
{
	struct station *a, *b;

	open_pair(&a, &b);
	set_faults(weathers[_i].faults);
	exchange(a, b, 100);
	stations_run_for(MILLISECONDS(20));

	ck_assert_uint_eq(a->received + b->received, 200);
	ck_assert(!a->peer_failure && !b->peer_failure);
	ck_assert_int_gt(counter(weathers[_i].evidence), 0);
	ck_assert_int_gt(counter("received_bytes"), 2 << 20);

	station_close(a);
	station_close(b);
	ck_assert_int_eq(counter("open_queue_pairs"), 0);
	ck_assert_int_eq(counter("registered_bytes"), 0);
}
END_TEST

/* As with several slurmd on one host; 1.17 would go by shared memory. */
START_TEST(two_endpoints_share_a_device)
{
	struct station *a;

	make_node("efa0", NULL, NULL);
	a = open_on(NULL);
	exchange(a, open_on(NULL), 20);
	ck_assert_int_ge(counter("received_packets"), 40);
}
END_TEST

START_TEST(a_stranger_is_heard_without_being_refused)
{
	struct station *a, *b;

	open_pair(&a, &b);
	station_send(a, station_connect(a, b), 20);
	RUN_UNTIL(b->received == 20);
	ck_assert_int_eq(counter("not_ready"), 0);

	/* By now the provider may have put it in the address vector itself. */
	station_send(b, station_connect(b, a), 20);
	RUN_UNTIL(a->received == 20);
}
END_TEST

START_TEST(sends_wait_while_the_peer_has_no_receives)
{
	struct station *a, *b;

	open_pair(&a, &b);
	set_faults("no_receives=100");
	station_send(a, station_connect(a, b), 30);
	RUN_UNTIL(counter("not_ready") > 200);
	ck_assert_uint_eq(b->received, 0);

	set_faults("");
	RUN_UNTIL(b->received == 30);
	ck_assert_ptr_null(a->peer_failure);
}
END_TEST

START_TEST(a_wrong_security_group_is_named)
{
	struct station *a, *b;

	open_pair(&a, &b);
	set_faults("drop=all timeout_ms=30");
	station_connect(a, a);
	station_send(a, station_connect(a, b), 1);
	RUN_UNTIL(a->peer_failure);
	ck_assert_uint_eq(a->failed_peer, a->streams[1].peer);
	assert_contains(a->peer_failure, "wrong security group");
}
END_TEST

START_TEST(a_cut_in_the_middle_of_messages_is_reported)
{
	struct station *a, *b;

	open_pair(&a, &b);
	station_send(a, station_connect(a, b), 300);
	RUN_UNTIL(b->received >= 20);
	set_faults("drop=127.0.0.1 timeout_ms=30");
	RUN_UNTIL(a->peer_failure);
	assert_contains(a->peer_failure, "stopped answering");
	stations_run_for(MILLISECONDS(200));
	ck_assert(!a->failure && !b->failure);
}
END_TEST

/* 1.17 reports an error for each packet of a message. */
START_TEST(a_failed_send_is_reported_once)
{
	static char message[40000];
	const struct iovec part = { message, sizeof(message) };
	const uint32_t sends = 4;
	struct station *a, *b, *c;

	open_pair(&a, &b);
	exchange(a, b, 2);
	stations_run_for(MILLISECONDS(20));
	set_faults("drop=all timeout_ms=20");
	for (uint32_t i = 0; i < sends; i++)
		ck_assert_int_eq(
			station_send_raw(a, a->streams[0].peer, &part, 1), 0);
	RUN_UNTIL(counter("failed_sends") >= 20 &&
		  a->peer_failed_calls >= sends);

	stations_run_for(MILLISECONDS(300));
	ck_assert_uint_eq(a->peer_failed_calls, sends);
	set_faults("");
	c = open_on("efa1");
	station_send(a, station_connect(a, c), 50);
	RUN_UNTIL(c->received == 50);
}
END_TEST

START_TEST(a_closed_peer_is_reported_and_others_go_on)
{
	struct station *a, *b, *gone;
	struct stream *stream;

	open_pair(&a, &b);
	gone = open_on("efa1");
	stream = station_connect(a, gone);
	station_close(gone);
	station_send(a, stream, 100);
	RUN_UNTIL(a->peer_failure);
	assert_contains(a->peer_failure, "endpoint is closed");
	exchange(a, b, 30);
}
END_TEST

/* The provider's answer fails, and without an event queue it would abort. */
START_TEST(a_failed_handshake_is_survived)
{
	struct station *a, *b;

	open_pair(&a, &b);
	stations_run_for(MILLISECONDS(1));
	station_send(a, station_connect(a, b), 1);
	while (!counter("received_packets"))
		usleep(100);
	set_faults("drop=all timeout_ms=10");
	RUN_UNTIL(b->received && counter("failed_sends"));
	stations_run_for(MILLISECONDS(200));
	ck_assert_ptr_null(b->failure);
}
END_TEST

static struct station *carry_to_itself(void)
{
	struct fabric_config config = station_config(NULL);
	struct station *station;

	make_node("efa0", NULL, NULL);
	station = station_open_carried(&config);
	station_send(station, station_connect(station, station), 5);
	RUN_UNTIL(station->received == 5);
	return station;
}

START_TEST(a_worker_ends_without_waiting_for_the_device)
{
	struct station *station = carry_to_itself();
	pid_t child = only_child();

	set_faults("drop=all timeout_ms=600000");
	station_send(station, station->streams, 5);
	RUN_UNTIL(counter_of(child, "dropped"));
	station_close(station);
	ck_assert_int_eq(wait(NULL), child);
	ck_assert_int_eq(counter_of(child, "failed_sends"), 0);
}
END_TEST

/* Left idle, it would not poll so often before the test is given up. */
START_TEST(a_worker_that_is_woken_polls_quickly_again)
{
	struct station *station = carry_to_itself();
	pid_t child = only_child();
	long before = counter_of(child, "polls");

	ck_assert(worker_is_polled(station->worker));
	while (counter_of(child, "polls") < before + 1000) {
		worker_wake(station->worker);
		stations_turn();
	}
}
END_TEST

static const char *const bugs[][2] = {
	{ "fail=poll_cq fail_by=abort", "process died (Aborted)" },
	{ "fail=poll_cq fail_by=segv", "process died (Segmentation fault)" },
	{ "fail=poll_cq fail_by=spin", "endless loop" },
};

START_TEST(a_bug_in_the_provider_ends_only_the_worker)
{
	struct station *station = carry_to_itself();

	set_faults(bugs[_i][0]);
	station_send(station, station->streams, 100);
	RUN_UNTIL(station->failure);
	assert_contains(station->failure, bugs[_i][1]);
	assert_contains(station->failure, "PMIxFabTransport=tcp");
	ck_assert_int_eq(wait(NULL), -1);
}
END_TEST

START_TEST(a_worker_that_is_stuck_ends_with_its_parent)
{
	struct fabric_config config = station_config(NULL);
	struct station *station;
	char *counters = mem_printf("%s/counters", node);
	int status = -1;

	make_node("efa0", NULL, NULL);
	set_faults("fail=create_cq fail_by=sleep");
	station = station_start(&config);
	RUN_UNTIL(count_entries(counters));
	station_close(station);
	wait(&status);
	ck_assert_int_eq(status, 0);
	free(counters);
}
END_TEST

static const char *const generations[] = {
	"efa0", "efa1",	     "efa1+rdma", "efa2",     "efa2+rdma",
	"efa3", "efa3+rdma", "efa4",	  "efa4+rdma"
};

START_TEST(each_generation_of_device_works)
{
	char *device = mem_printf("efa0:::%s", generations[_i]);
	struct station *a;

	/* As PMIxEnv may have it, for the tasks on other nodes. */
	setenv("FI_EFA_USE_DEVICE_RDMA", "1", 1);
	fabric_prepare_environment();
	make_node(device, NULL, NULL);
	a = open_on(NULL);
	exchange(a, open_on(NULL), 10);
	free(device);
}
END_TEST

START_TEST(of_32_devices_we_open_only_what_we_use)
{
	struct fabric_config config = station_config(NULL);
	char *devices[DEVICES_MAX + 1] = { NULL };
	struct devices found;
	struct station *a;

	for (int i = 0; i < DEVICES_MAX; i++)
		devices[i] = mem_printf("rdmap%ds0::%s:efa2+rdma", i,
					i < 2 ? "DOWN" : "");
	make_devices(devices);
	a = station_open_carried(&config);
	assert_contains(worker_describe(a->worker), "efa on rdmap2s0-rdm");

	config.domain = "rdmap31s0";
	exchange(a, station_open_carried(&config), 10);

	devices_find_for(&found, NULL);
	ck_assert_uint_eq(found.usable, DEVICES_MAX - 2);
	ck_assert_int_eq(counter("opened_devices"), 3);
	devices_clear(&found);
	for (int i = 0; i < DEVICES_MAX; i++)
		free(devices[i]);
}
END_TEST

START_TEST(another_verbs_device_is_named_where_it_disables_efa)
{
	struct fabric_config config = station_config(NULL);

	make_node("mlx5_0:::other", "rdmap0s6", NULL);
	ck_assert_ptr_null(library_enter());
	library_leave();
	if (libfabric.version() < FI_VERSION(2, 2))
		station_expect_failure(
			&config,
			"any other verbs device, and this one has mlx5_0");
	else
		ck_assert_str_eq(fabric_provider(open_on(NULL)->fabric), "efa");
}
END_TEST

static const char *const failures[][2] = {
	{ "fail=open_device", "check the permissions of /dev/infiniband" },
	{ "fail=open_device fail_after=1", "cannot use provider efa" },
	{ "fail=create_cq", "efa0 cannot create a completion queue" },
	{ "fail=create_qp", "out of queue pairs" },
	{ "fail=modify_qp", "provider efa cannot" },
	{ "fail=create_ah", "provider efa cannot" },
	{ "fail=reg_mr", "locked memory" },
	{ "fail=reg_mr fail_after=5", "locked memory" },
	/* Our buffers fit, and the provider's own do not. */
	{ "fail=reg_mr fail_after=16", "provider efa cannot" },
};

START_TEST(an_open_that_fails_halfway_unwinds)
{
	struct fabric_config config = station_config(NULL);

	make_node("efa0", NULL, NULL);
	set_faults(failures[_i][0]);
	station_expect_failure(&config, failures[_i][1]);
}
END_TEST

START_TEST(a_port_that_is_down_is_no_device)
{
	struct fabric_config config = station_config(NULL);

	make_node("efa0::DOWN", NULL, NULL);
	ck_assert(!fabric_device_present());
	station_expect_failure(&config, "RDMA device efa0 has no active port");
	config.provider = "efa";
	station_expect_failure(&config, "RDMA device efa0 has no active port");
	config.domain = "efa0";
	station_expect_failure(&config, "RDMA device efa0 has no active port");
}
END_TEST

/* Stays on one CPU, and returns that CPU as a mask in sysfs's format. */
static char *pin(void)
{
	int cpu = sched_getcpu();
	char *mask = mem_printf("%x", 1U << (cpu % 32));
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(only), &only), 0);
	for (; cpu >= 32; cpu -= 32) {
		char *longer = mem_printf("%s,00000000", mask);

		free(mask);
		mask = longer;
	}
	return mask;
}

START_TEST(the_nearest_active_device_is_chosen)
{
	char *here = pin();
	char *far = mem_printf("efa0:%s,00000000", here);
	char *down = mem_printf("efa1:%s:DOWN", here);
	char *near = mem_printf("efa2:%s", here);
	struct fabric_config config = station_config("EFA");
	struct devices devices;

	make_node(far, down, near);
	devices_find(&devices);
	ck_assert_uint_eq(devices.usable, 2);
	ck_assert_int_eq(devices.list[0].distance, DEVICE_NEAR);
	ck_assert_int_eq(devices.list[1].distance, DEVICE_FAR);
	devices_clear(&devices);

	ck_assert_int_eq(device_of(open_on(NULL)), 2);
	ck_assert_int_eq(device_of(open_on("efa0")), 0);
	config.domain = "efa";
	station_expect_failure(&config, "has no domain efa (it has efa0-rdm");

	free(here);
	free(far);
	free(down);
	free(near);
}
END_TEST

START_TEST(an_idle_endpoint_is_seldom_polled)
{
	struct station *a, *b;

	open_pair(&a, &b);
	fabric_set_busy(a->fabric, true);
	exchange(a, b, 10);
	fabric_set_busy(a->fabric, false);
	stations_run_for(MILLISECONDS(400));
	ck_assert_uint_lt(stations_run_for(MILLISECONDS(200)), 15);

	station_send(a, &a->streams[0], 1);
	RUN_UNTIL(b->received == 11);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, efa_is_chosen_and_leaves_the_process_alone);
	tcase_add_loop_test(tests, every_message_arrives_once, 0,
			    ARRAY_SIZE(weathers));
	tcase_add_test(tests, two_endpoints_share_a_device);
	tcase_add_test(tests, a_stranger_is_heard_without_being_refused);
	tcase_add_test(tests, sends_wait_while_the_peer_has_no_receives);
	tcase_add_test(tests, a_wrong_security_group_is_named);
	tcase_add_test(tests, a_cut_in_the_middle_of_messages_is_reported);
	tcase_add_test(tests, a_failed_send_is_reported_once);
	tcase_add_test(tests, a_closed_peer_is_reported_and_others_go_on);
	tcase_add_test(tests, a_failed_handshake_is_survived);
	tcase_add_test(tests, a_worker_ends_without_waiting_for_the_device);
	tcase_add_loop_test(tests, a_bug_in_the_provider_ends_only_the_worker,
			    0, ARRAY_SIZE(bugs));
	tcase_add_test(tests, a_worker_that_is_woken_polls_quickly_again);
	tcase_add_test(tests, a_worker_that_is_stuck_ends_with_its_parent);
	tcase_add_loop_test(tests, each_generation_of_device_works, 0,
			    ARRAY_SIZE(generations));
	tcase_add_test(tests, of_32_devices_we_open_only_what_we_use);
	tcase_add_test(tests,
		       another_verbs_device_is_named_where_it_disables_efa);
	tcase_add_loop_test(tests, an_open_that_fails_halfway_unwinds, 0,
			    ARRAY_SIZE(failures));
	tcase_add_test(tests, a_port_that_is_down_is_no_device);
	tcase_add_test(tests, the_nearest_active_device_is_chosen);
	tcase_add_test(tests, an_idle_endpoint_is_seldom_polled);
}
