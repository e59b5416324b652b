/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_modex BYTES [held|special]: every rank fetches every other's value with
 * no fence before.
 *   held     The last rank commits only after all the others have asked.
 *   special  First ask for what nobody has. Each answer must be a refusal.
 */
#include "services.h"

/* For a request to cross the cluster, once its rank is about to send it. */
#define TRAVEL_MS 300
#define PATIENT_SECONDS 20

static void expect_refusal(pmix_proc_t proc)
{
	pmix_info_t timeout = info_timeout(PATIENT_SECONDS);
	pmix_value_t *value = NULL;
	pmix_status_t status =
		PMIx_Get(&proc, "test.missing", &timeout, 1, &value);

	REQUIRE(status != PMIX_SUCCESS && status != PMIX_ERR_TIMEOUT,
		"asking rank %d of %s for a missing key gave %s",
		(int) proc.rank, proc.nspace, PMIx_Error_string(status));
}

static void ask_special_ranks(void)
{
	expect_refusal(proc_of(PMIX_RANK_WILDCARD));
	expect_refusal(proc_of(job_size));
	/* Twice, as OpenPMIx remembers the name. */
	expect_refusal((pmix_proc_t){ "no.such.job", 0 });
	expect_refusal((pmix_proc_t){ "no.such.job", 0 });
	expect_refusal((pmix_proc_t){ "no.such.job", PMIX_RANK_WILDCARD });
}

/* Unless it is given a timeout, OpenPMIx waits only 2 s for a local rank. */
static void await_local_commit(pmix_rank_t rank)
{
	pmix_info_t timeout = info_timeout(PATIENT_SECONDS);
	pmix_value_t *value =
		get_value(rank, "test.0", PMIX_BYTE_OBJECT, &timeout);

	PMIX_VALUE_RELEASE(value);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";
	bool held = !strcmp(mode, "held");
	size_t bytes;

	REQUIRE(argc >= 2, "usage: pmix_modex BYTES [held|special]");
	bytes = number(argv[1]);
	client_init();

	if (!strcmp(mode, "special"))
		ask_special_ranks();
	if (held && me.rank == job_size - 1) {
		counter_await("asking", job_size - 1);
		sleep_ms(TRAVEL_MS);
	}
	put_payload(0, bytes);
	if (held)
		counter_raise("asking");
	for (uint32_t rank = job_size; rank--;) {
		if (shares_node(rank))
			await_local_commit(rank);
		expect_payload(rank, 0, bytes, false);
	}

	fence_all(false);
	return client_finish();
}
