/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/rank_set.h"

#include <string.h>

#include "util/bits.h"
#include "util/builder.h"

#define PHRASE_WIDTH 32
#define NODES_NAMED_MAX 4
#define STRIDED_MIN 4

uint8_t *rank_set_create(const struct job *job)
{
	return mem_alloc(howmany((size_t) job->rank_count, NBBY), 1);
}

/* The number of ranks, if there is none. */
static uint32_t next_from(const uint8_t *set, const struct job *job,
			  uint32_t rank)
{
	while (rank < job->rank_count && !bits_has(set, rank))
		rank++;
	return MIN(rank, job->rank_count);
}

uint32_t rank_set_count(const uint8_t *set, const struct job *job)
{
	uint32_t count = 0;

	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		count += bits_has(set, rank);
	return count;
}

char *rank_set_ranges(const uint8_t *set, const struct job *job, size_t width)
{
	uint32_t first = next_from(set, job, 0);
	struct writer out = { 0 };

	while (first < job->rank_count && out.len < width) {
		uint32_t last = first, next = next_from(set, job, first + 1),
			 stride = next - first;

		for (; next < job->rank_count && next == last + stride;
		     next = next_from(set, job, last + 1))
			last = next;
		if (stride > 1 && (last - first) / stride + 1 < STRIDED_MIN)
			last = first;
		builder_add(&out, "%s%u", out.len ? "," : "", first);
		if (last > first)
			builder_add(&out, "-%u", last);
		if (last > first && stride > 1)
			builder_add(&out, ":%u", stride);
		first = next_from(set, job, last + 1);
	}
	if (first < job->rank_count)
		builder_add(&out, ",...");
	return builder_finish(&out);
}

char *rank_set_phrase(const uint8_t *set, const struct job *job)
{
	char *ranges = rank_set_ranges(set, job, PHRASE_WIDTH);
	uint32_t count = rank_set_count(set, job);
	char *phrase =
		strchr(ranges, '.') ?
			mem_printf("%u ranks (%s)", count, ranges) :
			mem_printf("rank%s %s", count == 1 ? "" : "s", ranges);

	free(ranges);
	return phrase;
}

char *rank_set_nodes(const uint8_t *set, const struct job *job)
{
	bool *seen = mem_alloc(job->node_count, sizeof(*seen));
	struct writer out = { 0 };
	uint32_t count = 0;

	for (uint32_t rank = 0; rank < job->rank_count; rank++) {
		uint32_t node = job->rank_node[rank];

		if (!bits_has(set, rank) || seen[node])
			continue;
		seen[node] = true;
		if (count++ < NODES_NAMED_MAX)
			builder_add(&out, "%s%s", out.len ? "," : "",
				    job->node_names[node]);
	}
	if (count > NODES_NAMED_MAX)
		builder_add(&out, " and %u more", count - NODES_NAMED_MAX);
	free(seen);
	return builder_finish(&out);
}
