/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_survive fence|list|group|connect VICTIM...: the victims die of SIGKILL
 * while the others wait in that collective, which must end without them.
 * With TEST_NODE_GOES, all instead fence until the victims' node is lost, and
 * the victims keep adding to the file "alive".
 */
#include <pthread.h>
#include <signal.h>

#include "services.h"

#define EARLY_ROUND 1
#define FIRST_ROUND 2

static char **victims;

static bool is_victim(pmix_rank_t rank)
{
	for (char **victim = victims; *victim; victim++)
		if (number(*victim) == rank)
			return true;
	return false;
}

static bool is_one_node(void)
{
	return get_number(PMIX_RANK_WILDCARD, PMIX_NUM_NODES, PMIX_UINT32) == 1;
}

/* OpenPMIx ends a collective within one node itself, and 7 says so thus. */
static void expect_done(pmix_status_t status)
{
	if (status == PMIX_ERR_LOST_CONNECTION && PMIX_VERSION_MAJOR >= 7 &&
	    is_one_node())
		return;
	if (status != PMIX_ERR_PARTIAL_SUCCESS)
		CHECK(status);
}

static void meet_all(void)
{
	pmix_info_t collect = info_flag(PMIX_COLLECT_DATA, true);

	expect_done(PMIx_Fence(NULL, 0, &collect, 1));
}

/* All but rank 1, so that a node may have no member left, but live on. */
static void meet_listed(void)
{
	pmix_proc_t *members = allocate(job_size, sizeof(*members));
	size_t count = 0;

	for (uint32_t rank = 0; rank < job_size; rank++)
		if (rank != 1)
			members[count++] = proc_of(rank);
	if (me.rank != 1)
		expect_done(PMIx_Fence(members, count, NULL, 0));
	free(members);
}

/* One that a death interrupts may fail, as the standard has it, but must end.
 */
static void meet_in_group(void)
{
	const pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);
	const pmix_info_t directives[] = {
		info_flag(PMIX_GROUP_ASSIGN_CONTEXT_ID, true),
		info_flag(PMIX_GROUP_FT_COLLECTIVE, true),
	};
	/* Only OpenPMIx 7 needs the second. */
	size_t directive_count = PMIX_VERSION_MAJOR >= 7 ? 2 : 1;
	pmix_status_t status;
	pmix_info_t *results;
	static bool tried;
	size_t count;

	if (!tried) {
		tried = true;
		status =
			PMIx_Group_construct("first", &all, 1, directives,
					     directive_count, &results, &count);
		if (status != PMIX_ERR_UNREACH)
			CHECK(status);
		return;
	}
	construct("survivors", &all, 1, NULL);
	CHECK(PMIx_Group_destruct("survivors", NULL, 0));
}

static void meet_to_connect(void)
{
	const pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);

	expect_done(PMIx_Connect(&all, 1, NULL, 0));
}

static bool all_deaths_are_heard(void)
{
	unsigned count = 0;

	while (victims[count])
		count++;
	return count_events(PMIX_ERR_PROC_ABORTED_BY_SIG) >= count;
}

/* The last survivor tells all in which round to stop. */
static void fence_through_the_loss(void)
{
	uint32_t leader = job_size - 1, round = FIRST_ROUND;

	while (is_victim(leader))
		leader--;
	for (bool stop = false; !stop; round++) {
		char key[32];

		snprintf(key, sizeof(key), "stop.%u", round);
		put_number(key, all_deaths_are_heard());
		put_payload(round, 100);
		meet_all();
		for (uint32_t rank = 0; rank < job_size; rank++)
			if (!is_victim(rank))
				expect_payload(rank, round, 100, false);
		stop = get_number(leader, key, PMIX_UINT64);
		if (round == FIRST_ROUND)
			counter_raise("ready");
		sleep_ms(round < FIRST_ROUND + 100 ? 5 : 100);
	}
}

static void *show_life(void *arg)
{
	for (int i = 0; i < 1000; i++) {
		counter_raise("alive");
		sleep_ms(100);
	}
	return NULL;
}

static void outlive_node(void)
{
	pmix_info_t patience = info_timeout(600);
	pmix_value_t *value;
	pthread_t thread;

	if (is_victim(me.rank))
		pthread_create(&thread, NULL, show_life, NULL);
	put_payload(EARLY_ROUND, 100);
	meet_all();
	fence_through_the_loss();
	await_event(PMIX_EVENT_NODE_DOWN, 0);
	counter_raise("heard");
	for (char **victim = victims; *victim; victim++) {
		pmix_proc_t proc = proc_of(number(*victim));

		expect_payload(proc.rank, EARLY_ROUND, 100, false);
		REQUIRE(PMIx_Get(&proc, "never.put", &patience, 1, &value),
			"a key that was never put is there");
	}
	if (getenv("TEST_HOLD"))
		counter_await("go", 1);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "fence", meet_all },
		{ "list", meet_listed },
		{ "group", meet_in_group },
		{ "connect", meet_to_connect },
		{ 0 },
	};
	unsigned deaths = 0;

	REQUIRE(argc > 2, "usage: pmix_survive COLLECTIVE VICTIM...");
	victims = argv + 2;
	client_init();
	watch_event(PMIX_ERR_PROC_ABORTED_BY_SIG);
	watch_event(PMIX_EVENT_NODE_DOWN);
	fence_all(false);
	if (getenv("TEST_NODE_GOES")) {
		outlive_node();
	} else if (is_victim(me.rank)) {
		sleep_ms(300);
		raise(SIGKILL);
	}
	put_payload(0, 100);
	run_modes(modes, (char *[]){ argv[1], NULL });

	for (unsigned i = 0; victims[i]; i++, deaths++) {
		struct event_seen seen =
			await_event(PMIX_ERR_PROC_ABORTED_BY_SIG, i);

		REQUIRE(is_victim(seen.rank), "rank %u is said to be dead",
			seen.rank);
		expect_equal("its exit code", seen.exit_code, 128 + SIGKILL);
	}
	/* So must those that begin after the deaths. */
	run_modes(modes, (char *[]){ argv[1], NULL });
	meet_all();
	for (uint32_t rank = 0; rank < job_size; rank++)
		if (!is_victim(rank))
			expect_payload(rank, 0, 100, true);
	meet_all();
	expect_equal("the deaths", count_events(PMIX_ERR_PROC_ABORTED_BY_SIG),
		     deaths);
	return client_finish();
}
