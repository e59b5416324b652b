/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_scan ahead|gaps|renew: rank 0 reads the others' values in order.
 *   ahead  It must need the server for fewer than half of them.
 *   gaps   Every seventh rank has put its value for other nodes only.
 *   renew  All then change their values, which rank 0 must get on demand.
 */
#include "client.h"

#define KEY "test.scan"
#define GAP_INTERVAL 7

static bool is_gap(pmix_rank_t rank)
{
	return rank % GAP_INTERVAL == GAP_INTERVAL - 1;
}

static void share(pmix_scope_t scope, uint64_t round)
{
	pmix_value_t value = { .type = PMIX_UINT64,
			       .data.uint64 = round * job_size + me.rank };

	CHECK(PMIx_Put(scope, KEY, &value));
	CHECK(PMIx_Commit());
	fence_all(true);
}

/* False if it is not to be had in the way that `directive` says. Half have a
 * timeout too. */
static bool read_value(pmix_rank_t rank, uint64_t round, const char *directive)
{
	pmix_info_t info[] = { info_flag(directive, true), info_timeout(60) };
	pmix_proc_t proc = proc_of(rank);
	pmix_value_t *value = NULL;

	if (PMIx_Get(&proc, KEY, info, 1 + rank % 2, &value) != PMIX_SUCCESS)
		return false;
	REQUIRE(value->data.uint64 == round * job_size + rank,
		"the value of rank %u is wrong", rank);
	PMIX_VALUE_RELEASE(value);
	return true;
}

static void read_ahead(void)
{
	uint32_t asked = 0;

	for (pmix_rank_t rank = 1; rank < job_size; rank++) {
		if (read_value(rank, 0, PMIX_OPTIONAL))
			continue;
		asked++;
		REQUIRE(read_value(rank, 0, PMIX_IMMEDIATE),
			"rank %u has no value", rank);
	}
	REQUIRE(asked < job_size / 2, "%u reads went to the server", asked);
}

static void read_with_gaps(void)
{
	uint32_t local_size = (uint32_t) get_number(
		PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, PMIX_UINT32);

	for (pmix_rank_t rank = 1; rank < job_size; rank++) {
		bool hidden = is_gap(rank) && rank < local_size;

		REQUIRE(read_value(rank, 0, PMIX_IMMEDIATE) != hidden,
			"the value of rank %u is %s", rank,
			hidden ? "visible" : "missing");
	}
}

static void read_renewed(void)
{
	for (pmix_rank_t rank = 1; rank < job_size; rank++)
		REQUIRE(read_value(rank, 1, PMIX_GET_REFRESH_CACHE),
			"rank %u has no new value", rank);
}

int main(int argc, char **argv)
{
	bool gaps;

	REQUIRE(argc == 2, "usage: pmix_scan ahead|gaps|renew");
	gaps = !strcmp(argv[1], "gaps");
	client_init();
	share(gaps && is_gap(me.rank) ? PMIX_REMOTE : PMIX_GLOBAL, 0);
	if (!me.rank)
		(gaps ? read_with_gaps : read_ahead)();
	if (!strcmp(argv[1], "renew")) {
		fence_all(false);
		share(PMIX_GLOBAL, 1);
		if (!me.rank)
			read_renewed();
	}
	fence_all(false);
	return client_finish();
}
