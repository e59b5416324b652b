/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_early RANK BYTES: RANK, alone on its node, exits as soon as it has left
 * a fence, whose data must still reach all others. Once the file "go" is not
 * empty, they ask it for more, which must fail but not time out.
 */
#include "client.h"

static void expect_refusal(const char *what, pmix_status_t status)
{
	REQUIRE(status != PMIX_SUCCESS && status != PMIX_ERR_TIMEOUT,
		"%s gave %s", what, PMIx_Error_string(status));
}

static void fence_without(pmix_rank_t gone)
{
	pmix_proc_t *rest = allocate(job_size, sizeof(*rest));
	size_t count = 0;

	for (uint32_t rank = 0; rank < job_size; rank++)
		if (rank != gone)
			rest[count++] = proc_of(rank);
	CHECK(PMIx_Fence(rest, count, NULL, 0));
	free(rest);
}

int main(int argc, char **argv)
{
	pmix_value_t *value = NULL;
	pmix_proc_t early;

	REQUIRE(argc == 3, "usage: pmix_early RANK BYTES");
	client_init();
	early = proc_of(number(argv[1]));
	put_payload(0, number(argv[2]));
	fence_all(true);
	if (me.rank == early.rank)
		return client_finish();

	for (uint32_t rank = 0; rank < job_size; rank++)
		expect_payload(rank, 0, number(argv[2]), true);
	counter_raise("ready");
	counter_await("go", 1);
	expect_refusal("a get",
		       PMIx_Get(&early, "test.never", NULL, 0, &value));
	expect_refusal("a fence", PMIx_Fence(NULL, 0, NULL, 0));
	fence_without(early.rank);
	return client_finish();
}
