/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/fences.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "cli/timing.h"
#include "util/clock.h"

#define SAMPLE_BYTES_MIN 16
#define SAMPLE_BYTES_MAX 16384
#define ALL_SAMPLES_BYTES (8U << 20)
#define TIMED_FENCES 5
/* Polling may add this much to each of a fence's few hops. */
#define SLOWER_BY_MAX MILLISECONDS(10)

static size_t sample_bytes(const struct place *place)
{
	return MAX(MIN(ALL_SAMPLES_BYTES / place->rank_count, SAMPLE_BYTES_MAX),
		   SAMPLE_BYTES_MIN);
}

static void make_sample(uint32_t rank, bool over_tcp, uint8_t *sample,
			size_t len)
{
	uint8_t seed[randombytes_SEEDBYTES] = { over_tcp };

	for (size_t i = 0; i < sizeof(rank); i++)
		seed[1 + i] = (uint8_t) (rank >> 8 * i);
	randombytes_buf_deterministic(sample, len, seed);
}

void fences_verify(const struct place *place, bool over_tcp,
		   struct findings *findings)
{
	const char *key =
		over_tcp ? "slurm.fab.check.tcp" : "slurm.fab.check.sample";
	size_t len = sample_bytes(place);
	uint8_t sample[SAMPLE_BYTES_MAX];
	uint32_t wrong = 0;

	make_sample(place->rank, over_tcp, sample, len);
	ranks_exchange(key, sample, len);
	for (uint32_t rank = 0; place->leads && rank < place->rank_count;
	     rank++) {
		pmix_value_t *value = ranks_get(rank, key, PMIX_BYTE_OBJECT);

		make_sample(rank, over_tcp, sample, len);
		wrong += !value || value->data.bo.size != len ||
			 memcmp(value->data.bo.bytes, sample, len) != 0;
		if (value)
			PMIX_VALUE_RELEASE(value);
	}

	findings_set_topic(findings, "fence");
	if (wrong)
		found(findings, GRADE_FAILURE,
		      "install the same OpenPMIx and pmix_fab on all nodes",
		      "the data of %u of %u ranks is missing or wrong%s", wrong,
		      place->rank_count, over_tcp ? " over TCP" : "");
	else if (!over_tcp)
		found_ok(findings,
			 "%zu bytes from each of %u ranks arrived intact", len,
			 place->rank_count);
}

static uint32_t time_fence(bool full)
{
	uint32_t times[TIMED_FENCES];

	ranks_barrier();
	for (size_t i = 0; i < TIMED_FENCES; i++) {
		usec_t start = clock_now();

		if (full)
			ranks_exchange(NULL, NULL, 0);
		else
			ranks_barrier();
		times[i] = (uint32_t) (clock_now() - start);
	}
	return median_of(times, TIMED_FENCES);
}

struct fence_times fences_time(void)
{
	struct fence_times times = { .empty = time_fence(false) };

	times.full = time_fence(true);
	return times;
}

static void compare(const char *what, uint32_t fabric, uint32_t tcp,
		    struct findings *findings)
{
	bool is_slow = fabric > (usec_t) 2 * tcp + SLOWER_BY_MAX;

	found(findings, is_slow ? GRADE_WARNING : GRADE_OK,
	      is_slow ? SLOWER_REMEDY : NULL,
	      "%s takes %u us over the fabric, and %u us over TCP", what,
	      fabric, tcp);
}

void fences_judge(const struct place *place,
		  const struct fence_times *over_fabric,
		  const struct fence_times *over_tcp, struct findings *findings)
{
	char *full =
		mem_printf("one of %zu KiB",
			   2 * sample_bytes(place) * place->rank_count >> 10);

	findings_set_topic(findings, "fence");
	findings_set_node(findings, NULL);
	if (over_fabric) {
		compare("an empty one", over_fabric->empty, over_tcp->empty,
			findings);
		compare(full, over_fabric->full, over_tcp->full, findings);
	} else {
		found_ok(findings, "an empty one takes %u us, and %s %u us",
			 over_tcp->empty, full, over_tcp->full);
	}
	free(full);
}

static void print_times(const char *before, const struct fence_times *times)
{
	if (times)
		printf("%s{\"empty_us\": %u, \"full_us\": %u}", before,
		       times->empty, times->full);
	else
		printf("%snull", before);
}

void fences_print_json(const struct fence_times *over_fabric,
		       const struct fence_times *over_tcp)
{
	print_times("  \"fences\": {\"fabric\": ", over_fabric);
	print_times(", \"tcp\": ", over_tcp);
	putchar('}');
}
