/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_family CHECK...: what a rank can learn of its children, and do to them
 * and to its peers. A child's first argument is "child".
 */
#include <limits.h>
#include <signal.h>

#include "services.h"

#define ROUNDS_VARIABLE "TEST_ROUNDS"

static char self[PATH_MAX];

/* `hosts` may be NULL. The name lasts until the next call. */
static const char *spawn(int size, const char *check, const char *hosts)
{
	static pmix_nspace_t child;
	const char *argv[] = { self, "child", check, NULL };
	pmix_info_t notify = info_flag(PMIX_NOTIFY_COMPLETION, true), where;
	pmix_app_t app = { .cmd = self,
			   .argv = (char **) argv,
			   .maxprocs = size };

	if (hosts) {
		where = info_of(PMIX_HOST, hosts, PMIX_STRING);
		app.info = &where;
		app.ninfo = 1;
	}
	CHECK(PMIx_Spawn(&notify, 1, &app, 1, child));
	return child;
}

static pmix_status_t control(pmix_proc_t whom, pmix_info_t what)
{
	pmix_info_t *results = NULL;
	size_t count = 0;

	return PMIx_Job_control(&whom, 1, &what, 1, &results, &count);
}

static pmix_info_t info_signal(int signal)
{
	return info_of(PMIX_JOB_CTRL_SIGNAL, &signal, PMIX_INT);
}

static void expect_end(const char *child, unsigned index, bool well)
{
	struct event_seen end = await_event(PMIX_EVENT_JOB_END, index);

	expect_same("the job that has ended", end.affected.nspace, child);
	REQUIRE(!end.job_status == well, "its status is %d", end.job_status);
}

static void be_brief(void)
{
}

static void check_completion(void)
{
	if (me.rank)
		return;
	watch_event(PMIX_EVENT_JOB_END);
	expect_end(spawn(2, "brief", NULL), 0, true);
}

static void stay_until_told(void)
{
	counter_await("told", 1);
}

static void stay_with_child(void)
{
	if (!me.rank)
		spawn(2, "stay", "n1,n2");
	stay_until_told();
}

static uint32_t count_peers(const char *asked, const char *wanted)
{
	pmix_proc_t job = proc_in(asked, 0), *peers = NULL;
	uint32_t found = 0;
	size_t count = 0;

	CHECK(PMIx_Resolve_peers("n3", job.nspace, &peers, &count));
	for (size_t i = 0; i < count; i++)
		found += !strcmp(peers[i].nspace, wanted);
	free(peers);
	return found;
}

static void check_peers(void)
{
	const char *child;

	if (me.rank)
		return;
	child = spawn(3, "stay", "n3:2,n2:1");
	expect_equal("the child's peers on n3", count_peers(child, child), 2);
	expect_equal("those among all on n3", count_peers("", child), 2);
	counter_raise("told");
}

static void on_signal(int signal)
{
	char name[] = "signalled.0";

	name[sizeof(name) - 2] = (char) ('0' + me.rank);
	close(open(name, O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
}

static void await_signals(void)
{
	signal(SIGUSR1, on_signal);
	counter_raise("listening");
	for (int i = 0; i < 600; i++)
		sleep_ms(100);
}

static void expect_only_signalled(const char *name, const char *other)
{
	counter_await(name, 0);
	REQUIRE(access(other, F_OK), "%s is there too", other);
	unlink(name);
}

static void check_signal(void)
{
	signal(SIGUSR1, on_signal);
	fence_all(false);
	if (!me.rank) {
		CHECK(control(proc_of(job_size - 1), info_signal(SIGUSR1)));
		expect_only_signalled("signalled.3", "signalled.2");
		EXPECT(control(proc_of(job_size), info_signal(SIGUSR1)),
		       PMIX_ERR_BAD_PARAM);
		EXPECT(control(me, info_signal(1000)), PMIX_ERR_BAD_PARAM);
	}
	fence_all(false);
}

static void check_ending_children(void)
{
	static const char *const ways[] = { PMIX_JOB_CTRL_TERMINATE,
					    PMIX_JOB_CTRL_KILL };

	if (me.rank)
		return;
	watch_event(PMIX_EVENT_JOB_END);
	for (unsigned i = 0; i < COUNT(ways); i++) {
		const char *child = spawn(2, "listen", "n2,n3");

		counter_await("listening", 2 * (i + 1));
		CHECK(control(proc_in(child, 1), info_signal(SIGUSR1)));
		expect_only_signalled("signalled.1", "signalled.0");
		CHECK(control(proc_in(child, PMIX_RANK_WILDCARD),
			      info_flag(ways[i], true)));
		expect_end(child, i, false);
	}
}

static void check_ending_one_child(void)
{
	const char *child;

	if (me.rank)
		return;
	watch_event(PMIX_EVENT_JOB_END);
	child = spawn(2, "stay", "n2,n3");
	CHECK(control(proc_in(child, 1), info_flag(PMIX_JOB_CTRL_KILL, true)));
	sleep_ms(1500);
	REQUIRE(!count_events(PMIX_EVENT_JOB_END), "the other has ended too");
	counter_raise("told");
	await_event(PMIX_EVENT_JOB_END, 0);
}

static void be_stranger(void)
{
	CHECK(publish("test.stranger", me.nspace, PMIX_RANGE_SESSION,
		      PMIX_PERSIST_SESSION));
	stay_until_told();
}

static void check_stranger(void)
{
	pmix_pdata_t found;

	CHECK(lookup("test.stranger", PMIX_RANGE_SESSION, 60, &found));
	EXPECT(control(proc_in(found.value.data.string, 0),
		       info_signal(SIGKILL)),
	       PMIX_ERR_NO_PERMISSIONS);
	counter_raise("told");
}

static void promise_heartbeats(void)
{
	pmix_info_t monitor =
		info_of(PMIX_MONITOR_HEARTBEAT, NULL, PMIX_POINTER);
	pmix_info_t period = info_of(PMIX_MONITOR_HEARTBEAT_TIME,
				     &(uint32_t){ 2 }, PMIX_UINT32);
	pmix_info_t *results = NULL;
	size_t count = 0;

	CHECK(PMIx_Process_monitor(&monitor, PMIX_MONITOR_HEARTBEAT_ALERT,
				   &period, 1, &results, &count));
}

static void beat(int times)
{
	for (; times; times--) {
		PMIx_Heartbeat();
		sleep_ms(200);
	}
}

/* The last rank beats for longer than its period, and then falls silent. */
static void check_heartbeat(void)
{
	watch_event(PMIX_MONITOR_HEARTBEAT_ALERT);
	if (me.rank == job_size - 1) {
		promise_heartbeats();
		beat(20);
	}
	fence_all(false);
	REQUIRE(!event_count, "the alarm came while it was beating");
	expect_equal("the silent rank",
		     await_event(PMIX_MONITOR_HEARTBEAT_ALERT, 0).rank,
		     job_size - 1);
}

static void check_paused_heartbeat(void)
{
	pmix_proc_t last = proc_of(job_size - 1);

	watch_event(PMIX_MONITOR_HEARTBEAT_ALERT);
	if (me.rank == last.rank) {
		promise_heartbeats();
		counter_raise("beating");
		while (access("told", F_OK))
			beat(1);
	} else if (!me.rank) {
		counter_await("beating", 1);
		CHECK(control(last, info_flag(PMIX_JOB_CTRL_PAUSE, true)));
		sleep_ms(4000);
		CHECK(control(last, info_flag(PMIX_JOB_CTRL_RESUME, true)));
		sleep_ms(1000);
		counter_raise("told");
	}
	fence_all(false);
	REQUIRE(!event_count, "a pause has raised the alarm");
}

/* For an allocation of n1 to n3, with two slots each, for ten minutes. */
static void check_allocation(void)
{
	uint32_t left = query(PMIX_TIME_REMAINING, NULL, NULL)->data.uint32;
	const pmix_data_array_t *nodes, *node;

	REQUIRE(left > 480 && left <= 600, "%u s are left", left);
	expect_same("the nodes",
		    query(PMIX_ALLOCATED_NODELIST, NULL, NULL)->data.string,
		    "n1,n2,n3");
	/* Release 4 complains of a key that it does not know. */
	if (PMIX_VERSION_MAJOR < 5)
		return;
	nodes = query("pmix.query.allc", NULL, NULL)->data.darray;
	expect_equal("the number of nodes", (int64_t) nodes->size, 3);
	node = ((pmix_info_t *) nodes->array)[2].value.data.darray;
	expect_same(
		"the last",
		find_info(node->array, node->size, PMIX_HOSTNAME)->data.string,
		"n3");
	expect_equal(
		"its slots",
		find_info(node->array, node->size, PMIX_NUM_SLOTS)->data.uint32,
		2);
}

/* After a tenth of the rounds, and after all, the test may take a look. */
static void repeat(void (*round)(unsigned index))
{
	uint32_t rounds = env_number(ROUNDS_VARIABLE);

	for (unsigned i = 1; i <= rounds; i++) {
		round(i);
		if (i != rounds / 10 && i != rounds)
			continue;
		fence_all(false);
		counter_raise("ready");
		counter_await("go", i == rounds ? 2 : 1);
	}
}

static void spawn_one(unsigned index)
{
	if (me.rank)
		return;
	spawn(1, "brief", NULL);
	await_event(PMIX_EVENT_JOB_END, 0);
	event_count = 0;
}

static void spawn_many(void)
{
	if (!me.rank)
		watch_event(PMIX_EVENT_JOB_END);
	repeat(spawn_one);
}

static void group_once(unsigned index)
{
	pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);
	char name[32];

	snprintf(name, sizeof(name), "group-%u", index);
	construct(name, &all, 1, NULL);
	CHECK(PMIx_Group_destruct(name, NULL, 0));
}

static void group_many(void)
{
	repeat(group_once);
}

static atomic_uint open_reads;

static void on_read(pmix_status_t status, pmix_value_t *value, void *arg)
{
	REQUIRE(status != PMIX_SUCCESS, "a key that nobody has put was found");
	free(arg);
	open_reads--;
}

/* Many at a time, as each takes a second. */
static void time_out_one(unsigned index)
{
	static pmix_info_t timeout;
	static pmix_proc_t other;
	char *key;

	timeout = info_timeout(1);
	other = proc_of((me.rank + 1) % job_size);
	REQUIRE(asprintf(&key, "test.never.%u", index) > 0, "out of memory");
	open_reads++;
	CHECK(PMIx_Get_nb(&other, key, &timeout, 1, on_read, key));
	for (int i = 0; !(index % 100) && open_reads; i++) {
		REQUIRE(i < 3000, "%u reads never ended", open_reads);
		sleep_ms(10);
	}
}

static void time_out_many(void)
{
	repeat(time_out_one);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "completion", check_completion },
		{ "brief", be_brief },
		{ "peers", check_peers },
		{ "stay", stay_until_told },
		{ "stay-with-child", stay_with_child },
		{ "signal", check_signal },
		{ "listen", await_signals },
		{ "end-children", check_ending_children },
		{ "end-one-child", check_ending_one_child },
		{ "be-stranger", be_stranger },
		{ "stranger", check_stranger },
		{ "heartbeat", check_heartbeat },
		{ "paused", check_paused_heartbeat },
		{ "allocation", check_allocation },
		{ "many-spawns", spawn_many },
		{ "many-groups", group_many },
		{ "many-timeouts", time_out_many },
		{ 0 },
	};
	bool is_child = argc > 1 && !strcmp(argv[1], "child");

	REQUIRE(realpath("/proc/self/exe", self), "no path to this program");
	client_init();
	run_modes(modes, argv + 1 + is_child);
	if (is_child)
		return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
	fence_all(false);
	return client_finish();
}
