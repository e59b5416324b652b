/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_group CHECK...: construct and destruct groups. It needs three ranks. */
#include "services.h"

/* All members must have the same one, and no other group may. */
static void check_contexts(void)
{
	const pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);
	pmix_proc_t *half = allocate(job_size, sizeof(*half));
	const char *name = me.rank % 2 ? "odd" : "even";
	size_t whole, again, part, count = 0;

	for (uint32_t rank = me.rank % 2; rank < job_size; rank += 2)
		half[count++] = proc_of(rank);
	whole = construct("all", &all, 1, NULL);
	part = construct(name, half, count, NULL);
	CHECK(PMIx_Group_destruct(name, NULL, 0));
	CHECK(PMIx_Group_destruct("all", NULL, 0));
	again = construct("all", &all, 1, NULL);
	CHECK(PMIx_Group_destruct("all", NULL, 0));
	REQUIRE(whole != part && whole != again && part != again,
		"a context id was given twice");

	put_number("test.whole", whole);
	put_number("test.part", part);
	fence_all(true);
	for (uint32_t rank = 0; rank < job_size; rank++) {
		expect_number(rank, "test.whole", PMIX_UINT64, whole);
		REQUIRE((get_number(rank, "test.part", PMIX_UINT64) == part) ==
				(rank % 2 == me.rank % 2),
			"rank %u's half has the wrong context id", rank);
	}
	free(half);
}

/* What the members had committed comes with the group. */
static void check_data(void)
{
	const pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);

	put_payload(7, 1000);
	construct("data", &all, 1, NULL);
	for (uint32_t rank = 0; rank < job_size; rank++)
		expect_payload(rank, 7, 1000, true);
	CHECK(PMIx_Group_destruct("data", NULL, 0));
}

/* Open MPI 5 passes a communicator's local id in this way. */
static void check_info(void)
{
	const pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);
	size_t own = 1000 + me.rank, context;
	pmix_info_t item = info_of(PMIX_GROUP_LOCAL_CID, &own, PMIX_SIZE);
	pmix_data_array_t array = { PMIX_INFO, 1, &item };
	pmix_info_t info = info_of(PMIX_GROUP_INFO, &array, PMIX_DATA_ARRAY);

	context = construct("info", &all, 1, &info);
	info = info_of(PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
	PMIX_INFO_SET_QUALIFIER(&info);
	for (uint32_t rank = 0; rank < job_size; rank++) {
		pmix_info_t directives[] = { info_timeout(10), info };
		pmix_proc_t member = proc_of(rank);
		pmix_value_t *id;

		CHECK(PMIx_Get(&member, PMIX_GROUP_LOCAL_CID, directives,
			       COUNT(directives), &id));
		expect_equal("a member's id", (int64_t) id->data.size,
			     1000 + rank);
	}
	CHECK(PMIx_Group_destruct("info", NULL, 0));
}

/* A fence may name the group in place of its members. */
static void check_name(void)
{
	const pmix_proc_t members[] = { proc_of(job_size - 1), proc_of(0) };
	const pmix_proc_t group = { "ends", PMIX_RANK_WILDCARD };
	const pmix_info_t collect = info_flag(PMIX_COLLECT_DATA, true);

	if (me.rank && me.rank < job_size - 1)
		return;
	construct(group.nspace, members, COUNT(members), NULL);
	put_payload(8, 100);
	CHECK(PMIx_Fence(&group, 1, &collect, 1));
	expect_payload(me.rank ? 0 : job_size - 1, 8, 100, true);
	CHECK(PMIx_Group_destruct(group.nspace, NULL, 0));
}

static void check_refusal(void)
{
	const pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);
	pmix_info_t *results;
	size_t count;

	EXPECT(PMIx_Group_construct("refused", &all, 1, NULL, 0, &results,
				    &count),
	       PMIX_ERR_NOT_SUPPORTED);
}

/* The last rank stays away. */
static void check_timeout(void)
{
	const pmix_proc_t all = proc_of(PMIX_RANK_WILDCARD);
	pmix_info_t timeout = info_timeout(1), *results;
	size_t count;

	fence_all(false);
	if (me.rank < job_size - 1)
		EXPECT(PMIx_Group_construct("late", &all, 1, &timeout, 1,
					    &results, &count),
		       PMIX_ERR_TIMEOUT);
	fence_all(false);
	construct("late", &all, 1, NULL);
	CHECK(PMIx_Group_destruct("late", NULL, 0));
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "contexts", check_contexts },
		{ "data", check_data },
		{ "info", check_info },
		{ "name", check_name },
		{ "refusal", check_refusal },
		{ "timeout", check_timeout },
		{ 0 },
	};

	client_init();
	run_modes(modes, argv + 1);
	fence_all(false);
	return client_finish();
}
