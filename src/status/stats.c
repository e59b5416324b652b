/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/stats.h"

#include <inttypes.h>
#include <stdlib.h>

struct stats {
	const struct view *view;
	struct msg_stats totals;
	uint32_t node_count, fabric_node_count;
	char *provider;
	/* The node that comes last to collectives waits least in them. */
	uint32_t slowest;
	uint64_t least_wait, most_wait;

	/* NULL once it has been called. */
	void (*done)(void *arg);
	void *arg;
};

static void on_figures(void *arg, const struct envelope *reply)
{
	const struct msg_stats *figures = reply->message;
	struct stats *stats = arg;

	if (!figures)
		return;
	stats->totals.fences += figures->fences;
	stats->totals.fabric_bytes += figures->fabric_bytes;
	stats->totals.tcp_bytes += figures->tcp_bytes;
	stats->totals.relayed_bytes += figures->relayed_bytes;
	stats->totals.fallbacks += figures->fallbacks;
	if (figures->provider && !stats->fabric_node_count++)
		stats->provider = mem_strdup(figures->provider);
	if (!stats->node_count++ || figures->waited < stats->least_wait) {
		stats->slowest = reply->from.address.node;
		stats->least_wait = figures->waited;
	}
	stats->most_wait = MAX(stats->most_wait, figures->waited);
}

static void on_done(void *arg)
{
	struct stats *stats = arg;
	void (*done)(void *arg) = stats->done;

	stats->done = NULL;
	done(stats->arg);
}

struct stats *stats_create(const struct view *view, void (*done)(void *arg),
			   void *arg)
{
	struct stats *stats = mem_new(struct stats);

	*stats = (struct stats){ .view = view, .done = done, .arg = arg };
	rpc_gather(view->rpc, NULL, view->job->node_count,
		   &(struct rpc_request){
			   REQUEST(CALL_STATS, NULL),
			   /* The head's own end bounds it. */
			   .timeout = RPC_NO_TIMEOUT,
			   .reply = on_figures,
			   .done = on_done,
			   .arg = stats,
		   });
	return stats;
}

void stats_destroy(struct stats *stats)
{
	if (stats)
		free(stats->provider);
	free(stats);
}

bool stats_are_due(const struct stats *stats)
{
	return stats->done;
}

void stats_print(const struct stats *stats)
{
	const struct view *view = stats->view;
	const struct msg_stats *totals = &stats->totals;
	uint32_t node_count = view->job->node_count;
	struct srun *srun = view->srun;

	srun_say(srun, "provider: %s",
		 stats->provider ? stats->provider : "none");
	if (stats->provider && stats->fabric_node_count < node_count)
		srun_say(srun, "nodes with an open endpoint: %u of %u",
			 stats->fabric_node_count, node_count);
	srun_say(srun, "fences: %" PRIu64, totals->fences);
	srun_say(srun,
		 "bytes: fabric %" PRIu64 ", tcp %" PRIu64 ", relayed %" PRIu64,
		 totals->fabric_bytes, totals->tcp_bytes,
		 totals->relayed_bytes);
	srun_say(srun, "fallbacks: %u", totals->fallbacks);
	if (stats->most_wait)
		srun_say(
			srun,
			"slowest node: %s (others waited up to %.1f ms longer)",
			view_node_name(view, stats->slowest),
			(double) (stats->most_wait - stats->least_wait) / 1000);
	else
		srun_say(srun,
			 "slowest node: none (no collective of the whole job)");
	for (size_t part = 0; part < START_PART_COUNT; part++)
		if (view->start[part].span)
			srun_say(srun, "start, %s: %.1f ms on %s",
				 start_part_names[part],
				 (double) view->start[part].span / 1000,
				 view_node_name(view, view->start[part].node));
	if (stats->node_count < node_count)
		srun_say(srun, "these figures lack %u of the %u nodes",
			 node_count - stats->node_count, node_count);
}
