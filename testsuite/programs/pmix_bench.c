/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The benchmark's PMIx client. Every rank checks what it gets.
 *   pmix_bench wire-up BYTES        put, fence, get from all
 *   pmix_bench fence BYTES ROUNDS   time put and fence; 0 bytes collect nothing
 *   pmix_bench mixed BYTES ROUNDS   so many barriers, and as many fences
 *   pmix_bench modex BYTES          time getting from all, uncollected
 *   pmix_bench memory 0             print the private memory after PMIx_Init
 *
 * A number after ROUNDS is a pause in milliseconds before the first round.
 * Rank 0 prints the milliseconds for a round. It times the loop as a whole, up
 * to a barrier: one rank's median would hide its wait to be released.
 */
#include <sys/param.h>

#include "client.h"

#define WARM_UP_ROUNDS 4
#define KEY "test.0"

static void check_all(size_t bytes)
{
	for (uint32_t i = 0; bytes && i < job_size; i++)
		expect_payload((me.rank + i) % job_size, 0, bytes, false);
}

static void report(uint64_t start, uint32_t rounds)
{
	if (!me.rank)
		printf("milliseconds %.3f\n",
		       (double) (now_ns() - start) / 1e6 / rounds);
}

/* The same key each time, so that every round moves the same amount. */
static void fence_rounds(const pmix_value_t *value, uint32_t rounds)
{
	for (uint32_t round = 0; round < rounds; round++) {
		if (value->data.bo.size) {
			/* New in each round, and as at first in the end. */
			value->data.bo.bytes[0] ^= 1;
			CHECK(PMIx_Put(PMIX_GLOBAL, KEY,
				       (pmix_value_t *) value));
			CHECK(PMIx_Commit());
		}
		fence_all(value->data.bo.size);
	}
}

static void time_fences(size_t bytes, uint32_t rounds)
{
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT,
			       .data.bo = { payload_of(me.rank, 0, bytes),
					    bytes } };
	uint64_t start;

	fence_rounds(&value, WARM_UP_ROUNDS + rounds % 2);
	/* Else rank 0, which may be released first, times the others' wait. */
	fence_all(false);
	start = now_ns();
	fence_rounds(&value, rounds);
	fence_all(false);
	report(start, rounds);
	/* A scan of all is the wire-up's work. */
	for (uint32_t i = 1; bytes && i < job_size; i *= 2)
		expect_payload((me.rank + i) % job_size, 0, bytes, false);
	free(value.data.bo.bytes);
}

static void time_modex(size_t bytes)
{
	uint64_t start;

	put_payload(0, bytes);
	fence_all(false);
	start = now_ns();
	check_all(bytes);
	fence_all(false);
	report(start, 1);
}

/* Not its share of files and of shared memory, which the node holds once. */
static void print_memory(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "RssAnon:", strlen("RssAnon:")))
			printf("a rank holds %lu KiB\n",
			       strtoul(line + strlen("RssAnon:"), NULL, 10));
	if (status)
		fclose(status);
}

int main(int argc, char **argv)
{
	size_t bytes;

	REQUIRE(argc >= 3,
		"usage: pmix_bench wire-up|fence|mixed|modex|memory BYTES [ROUNDS [MS]]");
	bytes = number(argv[2]);
	client_init();
	if (argc > 4)
		sleep_ms(number(argv[4]));
	if (!strcmp(argv[1], "fence") && argc > 3) {
		time_fences(bytes, number(argv[3]));
		/* Some launchers drop a node's data when its ranks end. */
		fence_all(false);
	} else if (!strcmp(argv[1], "mixed") && argc > 3) {
		time_fences(0, number(argv[3]));
		time_fences(bytes, number(argv[3]));
		fence_all(false);
	} else if (!strcmp(argv[1], "modex")) {
		time_modex(bytes);
	} else if (!strcmp(argv[1], "memory")) {
		print_memory();
	} else {
		put_payload(0, bytes);
		fence_all(true);
		check_all(bytes);
	}
	return client_finish();
}
