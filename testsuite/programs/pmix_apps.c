/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_apps UNIVERSE APP...: check the job's applications against the number
 * of each rank's, as the test expects it. A UNIVERSE of 0 is not checked.
 */
#include "services.h"

static char **apps;

/* How many ranks below `end` are in the application. */
static uint32_t count_in(uint32_t app, uint32_t end)
{
	uint32_t count = 0;

	for (uint32_t rank = 0; rank < end; rank++)
		count += number(apps[rank]) == app;
	return count;
}

static void expect_of_app(uint32_t app, const char *key, uint32_t want)
{
	pmix_info_t which[] = { info_flag(PMIX_APP_INFO, true),
				info_of(PMIX_APPNUM, &app, PMIX_UINT32) };
	pmix_proc_t job = proc_of(PMIX_RANK_WILDCARD);
	pmix_value_t *value;

	CHECK(PMIx_Get(&job, key, which, COUNT(which), &value));
	expect_equal(key, value->data.uint32, want);
}

static void check_rank(uint32_t rank)
{
	uint32_t app = number(apps[rank]);

	expect_number(rank, PMIX_APPNUM, PMIX_UINT32, app);
	expect_number(rank, PMIX_APP_RANK, PMIX_PROC_RANK, count_in(app, rank));
	if (!count_in(app, rank)) {
		expect_of_app(app, PMIX_APP_SIZE, count_in(app, job_size));
		expect_of_app(app, PMIX_APPLDR, rank);
	}
}

static void check_hosts(void)
{
	pmix_value_t host = { .type = PMIX_STRING,
			      .data.string = (char *) host_name() };
	uint32_t local = 0;

	CHECK(PMIx_Put(PMIX_GLOBAL, "test.host", &host));
	CHECK(PMIx_Commit());
	fence_all(true);
	for (uint32_t rank = 0; rank < job_size; rank++) {
		const char *name =
			get_value(rank, "test.host", PMIX_STRING, NULL)
				->data.string;

		expect_text(rank, PMIX_HOSTNAME, name);
		if (!strcmp(name, host_name()))
			expect_number(rank, PMIX_LOCAL_RANK, PMIX_UINT16,
				      local++);
	}
	expect_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, PMIX_UINT32, local);
}

static void expect_members(const pmix_value_t *value, uint32_t app)
{
	const pmix_data_array_t *members = value->data.darray;

	expect_equal("the set's size", (int64_t) members->size,
		     count_in(app, job_size));
	expect_equal(
		"our place in the set",
		((pmix_proc_t *) members->array)[count_in(app, me.rank)].rank,
		me.rank);
}

static void check_process_set(uint32_t app, uint32_t app_count)
{
	char name[32];

	snprintf(name, sizeof(name),
		 getenv("TEST_NAMED") ? "set%u" : "slurm://app/%u", app);
	if (app_count == 1 && !getenv("TEST_NAMED")) {
		expect_equal("the number of sets",
			     (int64_t) query(PMIX_QUERY_NUM_PSETS, NULL, NULL)
				     ->data.size,
			     0);
		return;
	}
	expect_text(me.rank, PMIX_PSET_NAME, name);
	expect_equal(
		"the number of sets",
		(int64_t) query(PMIX_QUERY_NUM_PSETS, NULL, NULL)->data.size,
		app_count);
	REQUIRE(strstr(query(PMIX_QUERY_PSET_NAMES, NULL, NULL)->data.string,
		       name),
		"%s is not listed", name);
	expect_members(query(PMIX_QUERY_PSET_MEMBERSHIP, PMIX_PSET_NAME, name),
		       app);
	expect_members(query(PMIX_PSET_MEMBERS, PMIX_PSET_NAME, name), app);
	/* A client of release 4 does not ask for it. */
	if (PMIX_VERSION_MAJOR >= 5)
		expect_members(get_value(PMIX_RANK_WILDCARD, PMIX_PSET_MEMBERS,
					 PMIX_DATA_ARRAY, NULL),
			       app);
}

int main(int argc, char **argv)
{
	uint32_t app, app_count = 0;

	client_init();
	expect_equal("the job's size", job_size, argc - 2);
	apps = argv + 2;
	app = number(apps[me.rank]);
	while (count_in(app_count, job_size))
		app_count++;

	expect_number(PMIX_RANK_WILDCARD, PMIX_JOB_NUM_APPS, PMIX_UINT32,
		      app_count);
	expect_number(me.rank, PMIX_APP_SIZE, PMIX_UINT32,
		      count_in(app, job_size));
	for (uint32_t rank = 0; rank < job_size; rank++)
		check_rank(rank);
	check_hosts();
	if (number(argv[1])) {
		expect_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE, PMIX_UINT32,
			      number(argv[1]));
		check_process_set(app, app_count);
	}
	fence_all(false);
	return client_finish();
}
