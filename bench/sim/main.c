/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * scale_sim [quick|full|sweep]: prints simulated figures as Markdown tables,
 * and fails if one breaks a claim of doc/developer/scale.md. `quick`, the
 * default, checks the same claims on fewer nodes. `sweep` tries other widths
 * and chunk sizes.
 */
#include <stdio.h>
#include <string.h>

#include "bootstrap.h"
#include "fence.h"
#include "util/mem.h"

#define KIB ((size_t) 1 << 10)
#define FENCE_BYTES (16 * KIB)
#define EXIT_USAGE 2

#define PEERS_MAX 128
#define FENCE_RATIO_MAX 1.5
#define BARRIER_RATIO_MAX 2.0
/* How much the head's work for each node may grow, from 1/16 of the nodes. */
#define HEAD_GROWTH_MAX 1.25

/* Assumptions, not measurements. */
static const struct model models[] = {
	{ "sockets", .latency = 50, .message_cost = 10,
	  .bytes_per_usec = 1250 },
	{ "fabric", .latency = 20, .message_cost = 3, .bytes_per_usec = 3000 },
	{ "fast", .latency = 5, .message_cost = 1, .bytes_per_usec = 12500 },
};

struct plan {
	/* The nodes for claims about times, and for those about counts. */
	uint32_t timed, counted;
	size_t fence_bytes;
};

static unsigned int broken_claims;

static void claim(const char *what, const char *where, double value, double max)
{
	if (value <= max)
		return;
	broken_claims++;
	fprintf(stderr, "BROKEN: %s (%s) is %.3f, and may be %.3f at most\n",
		what, where, value, max);
}

static void heading(const char *columns)
{
	printf("\n| %s |\n|---|", columns);
	for (; *columns; columns++)
		if (*columns == '|')
			printf("---|");
	printf("\n");
}

static double ours(const struct fence *fence)
{
	return fence_ours(fence, &tree_shape_default_tuning).time;
}

static void time_fences(const struct plan *plan)
{
	printf("\nFence, %u nodes, %zu KiB from each (simulated ms)\n",
	       plan->timed, plan->fence_bytes / KIB);
	heading("Model | To receive it | pmix_fab | Ratio | Stock ring | Stock tree");
	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		struct fence fence = { &models[i], plan->timed,
				       plan->fence_bytes };
		double least = fence_receive_time(&fence), time = ours(&fence);

		printf("| %s | %.1f | %.1f | %.2f | %.1f | %.1f |\n",
		       models[i].name, least / 1000, time / 1000, time / least,
		       fence_stock_ring(&fence) / 1000,
		       fence_stock_tree(&fence) / 1000);
		claim("a fence over the time to receive it", models[i].name,
		      time / least, FENCE_RATIO_MAX);
		claim("the time to receive a result over its fence's",
		      models[i].name, least / time, 1);
	}
}

static void time_barriers(const struct plan *plan)
{
	printf("\nBarrier, %u nodes (simulated us)\n", plan->timed);
	heading("Model | Best tree | pmix_fab | Ratio | Stock tree");
	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		struct fence fence = { &models[i], plan->timed, 0 };
		double least = fence_best_barrier(&fence), time = ours(&fence);

		printf("| %s | %.0f | %.0f | %.2f | %.0f |\n", models[i].name,
		       least, time, time / least, fence_stock_tree(&fence));
		claim("a barrier over the best tree's", models[i].name,
		      time / least, BARRIER_RATIO_MAX);
		claim("the best tree's barrier over ours", models[i].name,
		      least / time, 1);
	}
}

static void count_fences(const struct plan *plan)
{
	printf("\nDepth and peers, with 8 MiB in all for the fence (simulated)\n");
	heading("Nodes | Barrier's depth | Fence's depth | Most peers");
	for (uint32_t count = 64; count <= plan->counted; count *= 4) {
		struct fence fence = { &models[1], count, 0 };
		struct outcome barrier, large;
		int log2_count = __builtin_ctz(count);

		barrier = fence_ours(&fence, &tree_shape_default_tuning);
		fence.bytes = 8 * KIB * KIB / count;
		large = fence_ours(&fence, &tree_shape_default_tuning);
		printf("| %u | %u | %u | %u |\n", count, barrier.depth,
		       large.depth, large.peers);
		claim("depth", "barrier", barrier.depth, log2_count);
		claim("depth", "fence", large.depth, 2 * log2_count);
		claim("an agent's peers", "barrier", barrier.peers, PEERS_MAX);
		claim("an agent's peers", "fence", large.peers, PEERS_MAX);
	}
}

static void count_bootstraps(const struct plan *plan)
{
	double first_frames = 0, first_bytes = 0;

	printf("\nStart of a step (simulated)\n");
	heading("Nodes | Head's frames a node | Head's bytes a node | An agent's most connections");
	for (uint32_t count = plan->counted / 16; count <= plan->counted;
	     count *= 4) {
		struct bootstrap run = bootstrap_run(count);
		double frames = (double) run.head_frames / count;
		double bytes = (double) run.head_bytes / count;

		printf("| %u | %.1f | %.0f | %zu |\n", count, frames, bytes,
		       run.connections);
		if (count == plan->counted / 16) {
			first_frames = frames;
			first_bytes = bytes;
		}
		claim("growth of the head's frames a node", "start",
		      frames / first_frames, HEAD_GROWTH_MAX);
		claim("growth of the head's bytes a node", "start",
		      bytes / first_bytes, HEAD_GROWTH_MAX);
		claim("an agent's connections", "start",
		      (double) run.connections, PEERS_MAX);
	}
}

static int check(const struct plan *plan)
{
	time_fences(plan);
	time_barriers(plan);
	count_fences(plan);
	count_bootstraps(plan);
	return broken_claims ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Over all models. */
static double worst_ratio(const struct tree_shape_tuning *tuning,
			  uint32_t count, size_t bytes)
{
	double worst = 0;

	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		struct fence fence = { &models[i], count, bytes };
		double ratio = fence_ours(&fence, tuning).time /
			       (bytes ? fence_receive_time(&fence) :
					fence_best_barrier(&fence));

		worst = MAX(worst, ratio);
	}
	return worst;
}

static void sweep_row(uint32_t width_max, size_t chunk_scale)
{
	struct tree_shape_tuning tuning = tree_shape_default_tuning;

	tuning.width_max = width_max;
	tuning.chunk_scale = chunk_scale;
	printf("| %u | %zu | %.2f | %.2f | %.2f | %.2f |\n", width_max,
	       tree_shape_chunk_size(&tuning, 4096 * FENCE_BYTES) / KIB,
	       worst_ratio(&tuning, 1024, 0), worst_ratio(&tuning, 4096, 0),
	       worst_ratio(&tuning, 256, FENCE_BYTES),
	       worst_ratio(&tuning, 4096, FENCE_BYTES));
}

static void sweep_broadcasts(uint32_t count)
{
	struct tree_shape_tuning wide = tree_shape_default_tuning,
				 striped = wide;

	wide.wide_path_max = SIZE_MAX;
	striped.wide_path_max = 0;
	for (size_t total = 8 * KIB; total <= 512 * KIB; total *= 4) {
		struct fence fence = { &models[1], count, total / count };
		struct outcome a = fence_ours(&fence, &wide);
		struct outcome b = fence_ours(&fence, &striped);

		printf("| %u | %zu | %.0f | %.0f | %.1f | %s |\n", count,
		       total / KIB, a.time, b.time,
		       (double) b.messages / (double) a.messages,
		       tree_shape_is_striped(&tree_shape_default_tuning, count,
					     total) ?
			       "striped" :
			       "wide");
	}
}

static int sweep(void)
{
	printf("\nEach broadcast, on the model \"%s\" (simulated us)\n",
	       models[1].name);
	heading("Nodes | KiB in all | Wide | Striped | Its messages over wide's | Chosen");
	sweep_broadcasts(32);
	sweep_broadcasts(1024);

	printf("\nThe worst ratio over the models (simulated)\n");
	heading("Most children | KiB a chunk of 64 MiB | Barrier, 1024 | Barrier, 4096 | Fence, 256 | Fence, 4096");
	for (uint32_t width = 8; width <= 64; width *= 2)
		sweep_row(width, tree_shape_default_tuning.chunk_scale);
	sweep_row(tree_shape_default_tuning.width_max,
		  tree_shape_default_tuning.chunk_scale / 4);
	sweep_row(tree_shape_default_tuning.width_max,
		  tree_shape_default_tuning.chunk_scale * 4);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static const struct plan quick = { 256, 1024, 16 * FENCE_BYTES };
	static const struct plan full = { 4096, 16384, FENCE_BYTES };
	const char *mode = argc > 1 ? argv[1] : "quick";

	setlinebuf(stdout);
	if (argc <= 2 && !strcmp(mode, "quick"))
		return check(&quick);
	if (argc <= 2 && !strcmp(mode, "full"))
		return check(&full);
	if (argc <= 2 && !strcmp(mode, "sweep"))
		return sweep();
	fprintf(stderr, "usage: %s [quick|full|sweep]\n", argv[0]);
	return EXIT_USAGE;
}
