/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/stats.h"

#include <inttypes.h>

#include "head/srun.h"

struct stats {
	uint64_t totals[STAT_COUNT];
	/* By node. */
	bool *is_due;
	uint32_t due_count, node_count, fabric_node_count;
	char *provider;
	/* The node that comes last to collectives waits least in them. */
	uint32_t slowest;
	uint64_t least_wait, most_wait;
};

struct stats *stats_create(uint32_t node_count)
{
	struct stats *stats = mem_new(struct stats);

	stats->is_due = mem_alloc(node_count, sizeof(*stats->is_due));
	return stats;
}

void stats_set_due(struct stats *stats, uint32_t node, bool is_due)
{
	stats->due_count -= stats->is_due[node];
	stats->due_count += is_due;
	stats->is_due[node] = is_due;
}

bool stats_are_due(const struct stats *stats)
{
	return stats->due_count;
}

bool stats_take(struct stats *stats, uint32_t node, struct reader *in)
{
	uint64_t values[STAT_COUNT];
	const char *provider;

	stats_set_due(stats, node, false);
	for (size_t i = 0; i < STAT_COUNT; i++) {
		values[i] = get_u64(in);
		stats->totals[i] += values[i];
	}
	provider = get_text(in);
	if (*provider && !stats->fabric_node_count++)
		stats->provider = mem_strdup(provider);

	if (!stats->node_count++ || values[STAT_WAITED] < stats->least_wait) {
		stats->slowest = node;
		stats->least_wait = values[STAT_WAITED];
	}
	stats->most_wait = MAX(stats->most_wait, values[STAT_WAITED]);
	return reader_done(in);
}

void stats_print(const struct stats *stats, const struct head *head)
{
	uint32_t node_count = head->job->node_count;
	const uint64_t *totals = stats->totals;
	struct srun *srun = head->srun;

	srun_say(srun, "provider: %s",
		 stats->provider ? stats->provider : "none");
	if (stats->provider && stats->fabric_node_count < node_count)
		srun_say(srun, "nodes with an open endpoint: %u of %u",
			 stats->fabric_node_count, node_count);
	srun_say(srun, "fences: %" PRIu64, totals[STAT_FENCES]);
	srun_say(srun,
		 "bytes: fabric %" PRIu64 ", tcp %" PRIu64 ", relayed %" PRIu64,
		 totals[STAT_FABRIC_BYTES], totals[STAT_TCP_BYTES],
		 totals[STAT_RELAYED_BYTES]);
	srun_say(srun, "fallbacks: %" PRIu64, totals[STAT_FALLBACKS]);
	if (stats->most_wait)
		srun_say(
			srun,
			"slowest node: %s (others waited up to %.1f ms longer)",
			head_node_name(head, stats->slowest),
			(double) (stats->most_wait - stats->least_wait) / 1000);
	else
		srun_say(srun,
			 "slowest node: none (no collective of the whole job)");
	if (stats->node_count < node_count)
		srun_say(srun, "these figures lack %u of the %u nodes",
			 node_count - stats->node_count, node_count);
}
