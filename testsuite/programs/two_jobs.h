/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the ranks of two jobs check together, however they came to meet. */
#ifndef PMIX_FAB_TWO_JOBS_H
#define PMIX_FAB_TWO_JOBS_H

#include "services.h"

#define GREETING (PMIX_EXTERNAL_ERR_BASE - 1)
#define OWNER_KEY "test.owner"

static inline uint32_t size_of_job(const char *nspace)
{
	return get_from(proc_in(nspace, PMIX_RANK_WILDCARD), PMIX_JOB_SIZE,
			PMIX_UINT32)
		->data.uint32;
}

static inline void put_text(const char *key, const char *text)
{
	pmix_value_t value = { .type = PMIX_STRING,
			       .data.string = (char *) text };

	CHECK(PMIx_Put(PMIX_GLOBAL, key, &value));
	CHECK(PMIx_Commit());
}

/* Each rank has put its host under `key`. */
static inline void expect_hosts(const char *nspace, const char *key)
{
	const pmix_info_t of_job = info_flag(PMIX_JOB_INFO, true);
	pmix_value_t *told;

	for (uint32_t rank = 0; rank < size_of_job(nspace); rank++) {
		pmix_proc_t proc = proc_in(nspace, rank);
		const char *host =
			get_from(proc, key, PMIX_STRING)->data.string;

		REQUIRE(*host == 'n', "%s is '%s'", key, host);
		expect_same("its owner",
			    get_from(proc, OWNER_KEY, PMIX_STRING)->data.string,
			    nspace);
		/* A 4.2 client cannot read the data of another job's ranks. */
		if (PMIX_VERSION_MAJOR < 5)
			continue;
		/* Without the directive, it looks only in its own cache. */
		CHECK(PMIx_Get(&proc, PMIX_HOSTNAME, &of_job, 1, &told));
		expect_same(key, host, told->data.string);
	}
}

static inline void check_event_across(const pmix_proc_t both[2])
{
	watch_event(GREETING);
	CHECK(PMIx_Fence(both, 2, NULL, 0));
	if (!me.rank)
		raise_event(GREETING, PMIX_RANGE_SESSION, NULL);
	for (unsigned i = 0; strcmp(await_event(GREETING, i).source.nspace,
				    both[1].nspace) != 0;
	     i++)
		continue;
}

static inline void check_group_across(const pmix_proc_t both[2])
{
	char context[32];

	snprintf(context, sizeof(context), "%zu",
		 construct("both", both, 2, NULL));
	if (!me.rank)
		CHECK(publish(me.nspace, context, PMIX_RANGE_SESSION,
			      PMIX_PERSIST_SESSION));
	pmix_pdata_t theirs;
	CHECK(lookup(both[1].nspace, PMIX_RANGE_SESSION, 30, &theirs));
	expect_same("their context id", theirs.value.data.string, context);
	CHECK(PMIx_Group_destruct("both", NULL, 0));
}

static inline void check_refresh_across(const pmix_proc_t both[2])
{
	const pmix_info_t refresh = info_flag(PMIX_GET_REFRESH_CACHE, true);
	pmix_proc_t first = proc_in(both[1].nspace, 0);
	pmix_value_t *value;

	CHECK(PMIx_Fence(both, 2, NULL, 0));
	put_text("test.fetched", "changed");
	CHECK(PMIx_Fence(both, 2, NULL, 0));
	CHECK(PMIx_Get(&first, "test.fetched", &refresh, 1, &value));
	expect_same("a changed value", value->data.string, "changed");
	CHECK(PMIx_Fence(both, 2, NULL, 0));
}

/* With `thorough`: also a fence with data, an event, a query and a group. */
static inline void work_with(const char *other, bool thorough)
{
	const pmix_proc_t both[] = { proc_of(PMIX_RANK_WILDCARD),
				     proc_in(other, PMIX_RANK_WILDCARD) };
	pmix_info_t collect = info_flag(PMIX_COLLECT_DATA, true);

	put_text(OWNER_KEY, me.nspace);
	put_text("test.fetched", host_name());
	CHECK(PMIx_Connect(both, 2, NULL, 0));
	expect_hosts(other, "test.fetched");
	if (thorough) {
		CHECK(PMIx_Fence(both, 2, NULL, 0));
		put_text("test.collected", host_name());
		CHECK(PMIx_Fence(both, 2, &collect, 1));
		expect_hosts(other, "test.collected");
		expect_listed(other);
		check_event_across(both);
		check_group_across(both);
		expect_hosts(other, "test.collected");
		expect_hosts(me.nspace, "test.collected");
		/* Later releases do not ask the host for a refresh. */
		if (PMIX_VERSION_MAJOR < 5)
			check_refresh_across(both);
	}
	CHECK(PMIx_Disconnect(both, 2, NULL, 0));
}

#endif
