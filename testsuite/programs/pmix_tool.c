/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_tool PID ACTION...: a debugger, for the launcher with that pid.
 * As "pmix_tool daemon NAMESPACE [release]", it is what that debugger starts on
 * each node.
 */
#include <limits.h>
#include <pmix_tool.h>

#include "services.h"

static char self[PATH_MAX];
static pmix_nspace_t target;

static const pmix_data_array_t *table_of(const char *key)
{
	return query(key, PMIX_NSPACE, target)->data.darray;
}

/* mpirun wraps each entry in an info. */
static const pmix_proc_info_t *entry_of(const pmix_data_array_t *table,
					size_t index)
{
	return table->type == PMIX_INFO ?
		       ((pmix_info_t *) table->array)[index].value.data.pinfo :
		       (pmix_proc_info_t *) table->array + index;
}

static void list(void)
{
	const pmix_data_array_t *table = table_of(PMIX_QUERY_PROC_TABLE);

	for (size_t i = 0; i < table->size; i++) {
		const pmix_proc_info_t *entry = entry_of(table, i);

		printf("process %u %s %s %d\n", entry->proc.rank,
		       entry->hostname, basename(entry->executable_name),
		       entry->pid);
	}
}

static void await_hold(void)
{
	watch_event(PMIX_READY_FOR_DEBUG);
	await_event(PMIX_READY_FOR_DEBUG, 0);
}

static void release(void)
{
	pmix_proc_t all = proc_in(target, PMIX_RANK_WILDCARD);
	pmix_info_t info[] = { info_of(PMIX_EVENT_CUSTOM_RANGE, &all,
				       PMIX_PROC),
			       info_flag(PMIX_EVENT_NON_DEFAULT, true) };

	CHECK(PMIx_Notify_event(PMIX_DEBUGGER_RELEASE, &me, PMIX_RANGE_CUSTOM,
				info, COUNT(info), NULL, NULL));
}

static void start_with(const char *duty)
{
	const char *argv[] = { self, "daemon", target, duty, NULL };
	pmix_proc_t all = proc_in(target, PMIX_RANK_WILDCARD);
	pmix_app_t app = { .cmd = self, .argv = (char **) argv };
	pmix_info_t info[] = {
		info_flag(PMIX_DEBUGGER_DAEMONS, true),
		info_of(PMIX_DEBUG_TARGET, &all, PMIX_PROC),
		info_of(PMIX_DEBUG_DAEMONS_PER_NODE, &(uint16_t){ 1 },
			PMIX_UINT16),
	};
	pmix_nspace_t daemons;

	CHECK(PMIx_Spawn(info, COUNT(info), &app, 1, daemons));
	counter_await("daemons", env_number("TEST_NODES"));
}

static void start_daemons(void)
{
	start_with(NULL);
}

static void start_releasing_daemons(void)
{
	start_with("release");
}

static void watch_end(void)
{
	watch_event(PMIX_EVENT_JOB_END);
}

static void await_end(void)
{
	struct event_seen end;

	for (unsigned i = 0;
	     strcmp((end = await_event(PMIX_EVENT_JOB_END, i)).affected.nspace,
		    target) != 0;)
		i++;
	printf("ended with %d\n", end.job_status);
}

static int be_daemon(const char *nspace, bool releases)
{
	const pmix_data_array_t *table;
	FILE *seen = fopen("seen", "ae");

	snprintf(target, sizeof(target), "%s", nspace);
	CHECK(PMIx_Init(&me, NULL, 0));
	table = table_of(PMIX_QUERY_LOCAL_PROC_TABLE);
	REQUIRE(seen, "cannot write");
	for (size_t i = 0; i < table->size; i++)
		fprintf(seen, "%s %u\n", host_name(),
			entry_of(table, i)->proc.rank);
	fclose(seen);
	if (releases)
		release();
	CHECK(PMIx_Finalize(NULL, 0));
	counter_raise("daemons");
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "list", list },
		{ "await-hold", await_hold },
		{ "daemons", start_daemons },
		{ "releasing-daemons", start_releasing_daemons },
		{ "watch-end", watch_end },
		{ "release", release },
		{ "await-end", await_end },
		{ 0 },
	};
	const char *nspaces;
	pmix_info_t whose;

	REQUIRE(argc > 2 && realpath("/proc/self/exe", self),
		"usage: pmix_tool PID ACTION...");
	if (!strcmp(argv[1], "daemon"))
		return be_daemon(argv[2], argc > 3);
	whose = info_of(PMIX_SERVER_PIDINFO,
			&(pid_t){ (pid_t) number(argv[1]) }, PMIX_PID);
	CHECK(PMIx_tool_init(&me, &whose, 1));
	nspaces = query(PMIX_QUERY_NAMESPACES, NULL, NULL)->data.string;
	snprintf(target, sizeof(target), "%.*s", (int) strcspn(nspaces, ","),
		 nspaces);
	run_modes(modes, argv + 2);
	puts("tool ok");
	fflush(stdout);
	_exit(EXIT_SUCCESS);
}
