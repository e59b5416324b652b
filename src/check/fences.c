/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check/fences.h"

#include <sodium.h>
#include <string.h>

#include "check/timing.h"
#include "util/clock.h"

#define SAMPLE_BYTES_MIN 16
#define SAMPLE_BYTES_MAX 16384
#define ALL_SAMPLES_BYTES (8U << 20)
/* Each node reads so many ranks' samples, and starts where the last stops. */
#define VERIFIED_RANKS_MAX 1024U
#define TIMED_FENCES 5
#define FENCE_TIME_MAX SECONDS(5)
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
	uint32_t count = MIN(place->rank_count, VERIFIED_RANKS_MAX), wrong = 0;

	make_sample(place->rank, over_tcp, sample, len);
	ranks_exchange(key, sample, len);
	for (uint32_t i = 0; place->leads && i < count; i++) {
		uint32_t rank =
			(uint32_t) (((uint64_t) place->node * count + i) %
				    place->rank_count);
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
		      count, over_tcp ? " over TCP" : "");
	else if (!over_tcp)
		found_ok(findings,
			 "%zu bytes from each of %u ranks arrived intact", len,
			 count);
}

/* Only what has changed is sent, so each fence gets a new value. */
static uint32_t time_fence(size_t len)
{
	uint8_t sample[SAMPLE_BYTES_MAX] = { 0 };
	uint32_t times[TIMED_FENCES];

	ranks_barrier();
	for (size_t i = 0; i < TIMED_FENCES; i++) {
		usec_t start = clock_now();

		memcpy(sample, &start, sizeof(start));
		if (len)
			ranks_exchange("slurm.fab.check.timed", sample, len);
		else
			ranks_barrier();
		times[i] = (uint32_t) (clock_now() - start);
	}
	return median_of(times, TIMED_FENCES);
}

struct fence_times fences_time(const struct place *place)
{
	struct fence_times times = { .empty = time_fence(0) };

	times.full = time_fence(sample_bytes(place));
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
	char *full = mem_printf("one of %zu KiB",
				sample_bytes(place) * place->rank_count >> 10);

	findings_set_topic(findings, "fence");
	findings_set_node(findings, NULL);
	if (!over_tcp) {
		found(findings, GRADE_WARNING, NULL,
		      "not tried, as the network is too slow or broken for that");
	} else if (over_fabric) {
		compare("an empty one", over_fabric->empty, over_tcp->empty,
			findings);
		compare(full, over_fabric->full, over_tcp->full, findings);
	} else {
		found(findings,
		      over_tcp->full > FENCE_TIME_MAX ? GRADE_WARNING :
							GRADE_OK,
		      NULL, "an empty one takes %u us, and %s %u us",
		      over_tcp->empty, full, over_tcp->full);
	}
	free(full);
}

static void add_times(struct json_object *to, const char *key,
		      const struct fence_times *times)
{
	struct json_object *item;

	if (!times) {
		json_add_text(to, key, NULL);
		return;
	}
	item = json_add_object(to, key);
	json_add_number(item, "empty_us", times->empty);
	json_add_number(item, "full_us", times->full);
}

void fences_add_json(const struct fence_times *over_fabric,
		     const struct fence_times *over_tcp, struct json_object *to)
{
	struct json_object *both = json_add_object(to, "fences");

	add_times(both, "fabric", over_fabric);
	add_times(both, "tcp", over_tcp);
}
