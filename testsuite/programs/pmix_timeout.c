/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_timeout RANK init|fence SECONDS caller|default: RANK stops short of
 * PMIx_Init, or of the fence, until the others' fence has timed out. That must
 * take SECONDS, given as PMIX_TIMEOUT by the caller or else by a setting. The
 * next fence, of all ranks, must work.
 */
#include "client.h"

#define BYTES 100
#define PATIENT_SECONDS 60

static void time_out(uint32_t seconds, bool by_caller)
{
	pmix_info_t info[] = { info_flag(PMIX_COLLECT_DATA, true),
			       info_timeout((int) seconds) };
	uint64_t start, waited_ms;

	/* Enter together, since the first to enter starts the clock. */
	counter_raise("ready");
	counter_await("ready", job_size - 1);
	start = now_ns();
	EXPECT(PMIx_Fence(NULL, 0, info, by_caller ? 2 : 1), PMIX_ERR_TIMEOUT);
	waited_ms = (now_ns() - start) / 1000000;
	REQUIRE(waited_ms >= (uint64_t) seconds * 1000 / 2,
		"timed out after only %u ms", (unsigned int) waited_ms);
	counter_raise("timed-out");
}

static void exchange(void)
{
	pmix_info_t info[] = { info_flag(PMIX_COLLECT_DATA, true),
			       info_timeout(PATIENT_SECONDS) };

	put_payload(0, BYTES);
	CHECK(PMIx_Fence(NULL, 0, info, 2));
	for (uint32_t rank = 0; rank < job_size; rank++)
		expect_payload(rank, 0, BYTES, true);
}

int main(int argc, char **argv)
{
	uint32_t others = env_number("SLURM_NTASKS") - 1;
	bool late;

	REQUIRE(argc == 5,
		"usage: pmix_timeout RANK init|fence SECONDS caller|default");
	late = number(argv[1]) == env_number("SLURM_PROCID");

	if (late && !strcmp(argv[2], "init"))
		counter_await("timed-out", others);
	client_init();
	if (late) {
		counter_await("timed-out", others);
	} else {
		time_out(number(argv[3]), !strcmp(argv[4], "caller"));
	}
	exchange();
	return client_finish();
}
