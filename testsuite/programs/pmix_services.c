/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_services CHECK...: queries, logging, events, and what is not served. */
#include "services.h"

enum {
	TO_JOB = PMIX_EXTERNAL_ERR_BASE - 1,
	TO_SESSION = PMIX_EXTERNAL_ERR_BASE - 2,
	TO_ALL = PMIX_EXTERNAL_ERR_BASE - 3,
	TO_NODE = PMIX_EXTERNAL_ERR_BASE - 4,
	TO_ONE = PMIX_EXTERNAL_ERR_BASE - 5,
	LAST = PMIX_EXTERNAL_ERR_BASE - 6,
};

static void check_namespaces(void)
{
	expect_listed(me.nspace);
}

static void check_peers(void)
{
	for (uint32_t rank = 0; rank < job_size; rank++) {
		const char *host =
			get_value(rank, PMIX_HOSTNAME, PMIX_STRING, NULL)
				->data.string;
		pmix_proc_t *peers;
		bool found = false;
		size_t count;
		char *nodes;

		CHECK(PMIx_Resolve_nodes(me.nspace, &nodes));
		REQUIRE(strstr(nodes, host), "%s is not in %s", host, nodes);
		CHECK(PMIx_Resolve_peers(host, me.nspace, &peers, &count));
		for (size_t i = 0; i < count; i++)
			found |= peers[i].rank == rank;
		REQUIRE(found && count < job_size, "%s has the wrong peers",
			host);
	}
}

static void expect_table(const char *key, uint64_t size)
{
	const pmix_data_array_t *table =
		query(key, PMIX_NSPACE, me.nspace)->data.darray;
	const pmix_proc_info_t *rows = table->array;

	expect_equal("the table's type", table->type, PMIX_PROC_INFO);
	expect_equal("the table's size", (int64_t) table->size, (int64_t) size);
	for (size_t i = 0; i < table->size; i++) {
		pmix_rank_t rank = rows[i].proc.rank;

		expect_number(rank, "test.pid", PMIX_UINT64,
			      (uint64_t) rows[i].pid);
		expect_text(rank, PMIX_HOSTNAME, rows[i].hostname);
		expect_same("the program", basename(rows[i].executable_name),
			    "pmix_services");
	}
}

static void check_processes(void)
{
	put_number("test.pid", (uint64_t) getpid());
	fence_all(true);
	expect_table(PMIX_QUERY_PROC_TABLE, job_size);
	expect_table(
		PMIX_QUERY_LOCAL_PROC_TABLE,
		get_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, PMIX_UINT32));
}

static void check_log(void)
{
	pmix_info_t out = info_of(PMIX_LOG_STDOUT, "logged out\n", PMIX_STRING);
	pmix_info_t err =
		info_of(PMIX_LOG_STDERR, "logged \033[2Jerr\n", PMIX_STRING);

	if (me.rank == job_size - 1) {
		CHECK(PMIx_Log(&out, 1, NULL, 0));
		CHECK(PMIx_Log(&err, 1, NULL, 0));
	}
}

/* Rank 0 raises them. Whether it hears itself is up to OpenPMIx. */
static void expect_event(pmix_status_t code, bool reached)
{
	if (!me.rank)
		return;
	if (reached) {
		struct event_seen seen = await_event(code, 0);

		expect_equal("the event's source", seen.source.rank, 0);
		expect_equal("the event's data", seen.rank, 0);
	}
	expect_equal("the count of an event", count_events(code), reached);
}

static void check_event(void)
{
	watch_event(TO_JOB);
	fence_all(false);
	if (!me.rank)
		raise_event(TO_JOB, PMIX_RANGE_NAMESPACE, NULL);
	expect_event(TO_JOB, true);
}

static void check_ranges(void)
{
	pmix_proc_t last = proc_of(job_size - 1);
	pmix_info_t one = info_of(PMIX_EVENT_CUSTOM_RANGE, &last, PMIX_PROC);

	for (pmix_status_t code = TO_SESSION; code >= LAST; code--)
		watch_event(code);
	fence_all(false);
	if (!me.rank) {
		raise_event(TO_SESSION, PMIX_RANGE_SESSION, NULL);
		raise_event(TO_ALL, PMIX_RANGE_GLOBAL, NULL);
		raise_event(TO_NODE, PMIX_RANGE_LOCAL, NULL);
		raise_event(TO_ONE, PMIX_RANGE_CUSTOM, &one);
		raise_event(LAST, PMIX_RANGE_NAMESPACE, NULL);
	}
	expect_event(LAST, true);
	expect_event(TO_SESSION, true);
	expect_event(TO_ALL, true);
	expect_event(TO_NODE, shares_node(0));
	expect_event(TO_ONE, me.rank == last.rank);
}

/* They read like a failure, but are only the application's word. */
static void check_alarms(void)
{
	static const pmix_status_t codes[] = { PMIX_ERR_PROC_ABORTED_BY_SIG,
					       PMIX_ERR_JOB_ABORTED,
					       PMIX_ERR_LOST_CONNECTION };

	for (size_t i = 0; i < COUNT(codes); i++)
		watch_event(codes[i]);
	fence_all(false);
	for (size_t i = 0; i < COUNT(codes); i++) {
		/* OpenPMIx keeps it within the rank, where 6.1 then hangs. */
		bool kept = codes[i] == PMIX_ERR_LOST_CONNECTION;

		if (!me.rank && !(kept && PMIX_VERSION_MAJOR == 6))
			raise_event(codes[i], PMIX_RANGE_NAMESPACE, NULL);
		if (!kept)
			expect_event(codes[i], true);
	}
	sleep_ms(500);
}

static void check_unserved(void)
{
	const pmix_status_t refused = PMIX_ERR_NOT_SUPPORTED;
	pmix_info_t info = info_flag(PMIX_JOB_CTRL_RESTART, true), *results;
	char *keys[] = { (char *) PMIX_QUERY_QUEUE_LIST, NULL };
	pmix_query_t question = { .keys = keys };
	uint64_t nodes = 1;
	size_t count;

	EXPECT(PMIx_Job_control(&me, 1, &info, 1, &results, &count), refused);
	info = info_of(PMIX_ALLOC_NUM_NODES, &nodes, PMIX_UINT64);
	EXPECT(PMIx_Allocation_request(PMIX_ALLOC_EXTEND, &info, 1, &results,
				       &count),
	       refused);
	EXPECT(PMIx_Query_info(&question, 1, &results, &count), refused);
	info = info_flag("test.unknown", true);
	info.flags |= PMIX_INFO_REQD;
	EXPECT(PMIx_Fence(NULL, 0, &info, 1), refused);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "namespaces", check_namespaces },
		{ "peers", check_peers },
		{ "processes", check_processes },
		{ "log", check_log },
		{ "event", check_event },
		{ "ranges", check_ranges },
		{ "alarms", check_alarms },
		{ "unserved", check_unserved },
		{ 0 },
	};

	client_init();
	run_modes(modes, argv + 1);
	fence_all(false);
	return client_finish();
}
