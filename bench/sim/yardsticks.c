/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What we are compared with. The stock plugin's algorithms get their best case:
 * direct connections, all open already, and the same cost for a message.
 */
#include "fence.h"
#include "util/mem.h"

/* Slurm's TreeWidth, by default since 23.11. */
#define STOCK_WIDTH 16

/* Whole subtrees go up, then the whole result goes to one child after another.
 */
struct tree {
	const struct fence *fence;
	struct network *network;
	/* By node: the children not heard from, and the nodes gathered. */
	uint32_t *missing, *gathered;
};

static void tree_send_down(struct tree *tree, uint32_t node)
{
	const struct fence *fence = tree->fence;
	uint32_t first = node * STOCK_WIDTH + 1;

	for (uint32_t child = first;
	     child < MIN(first + STOCK_WIDTH, fence->node_count); child++)
		network_send(tree->network, node, child,
			     fence->bytes * fence->node_count, NULL);
}

static void tree_gather(struct tree *tree, uint32_t node, uint32_t count)
{
	tree->gathered[node] += count;
	if (tree->missing[node])
		return;
	if (node)
		network_send(tree->network, node, (node - 1) / STOCK_WIDTH,
			     tree->fence->bytes * tree->gathered[node], NULL);
	else
		tree_send_down(tree, node);
}

static void tree_receive(void *arg, uint32_t to, uint32_t from, void *message)
{
	struct tree *tree = arg;

	if (from < to) {
		tree_send_down(tree, to);
		return;
	}
	tree->missing[to]--;
	tree_gather(tree, to, tree->gathered[from]);
}

double fence_stock_tree(const struct fence *fence)
{
	struct tree tree = {
		.fence = fence,
		.missing = mem_alloc(fence->node_count, sizeof(uint32_t)),
		.gathered = mem_alloc(fence->node_count, sizeof(uint32_t)),
	};
	double time;

	tree.network = network_create(fence->model, fence->node_count,
				      tree_receive, &tree);
	for (uint32_t node = 1; node < fence->node_count; node++)
		tree.missing[(node - 1) / STOCK_WIDTH]++;
	for (uint32_t node = 0; node < fence->node_count; node++)
		tree_gather(&tree, node, 1);
	time = network_finish(tree.network).time;
	free(tree.missing);
	free(tree.gathered);
	return time;
}

/* All nodes pass one node's bytes on in step, so no message ever queues. */
double fence_stock_ring(const struct fence *fence)
{
	return (fence->node_count - 1) *
	       model_hop_time(fence->model, fence->bytes);
}

/*
 * In the fastest broadcast, each node that has the news sends it on without a
 * pause. A node informed at hops * hop + waits * gap then has as many peers in
 * that as there are ways to order those hops and waits, after a first hop.
 */
static double informed_by(double time, double hop, double gap)
{
	double count = 1;

	for (int hops = 1; hops * hop <= time; hops++) {
		double ways = 1;

		for (int waits = 0; hops * hop + waits * gap <= time; waits++) {
			count += ways;
			ways = ways * (hops + waits) / (waits + 1);
		}
	}
	return count;
}

/* The fastest gather is that broadcast, run backwards. */
double fence_best_barrier(const struct fence *fence)
{
	const struct model *model = fence->model;
	double hop = model_hop_time(model, 0);
	double gap = MAX(model->message_cost, model_transfer_time(model, 0));
	double early = 0, enough = hop;

	while (informed_by(enough, hop, gap) < fence->node_count)
		enough += hop;
	while (enough - early > 1e-6) {
		double middle = (early + enough) / 2;

		if (informed_by(middle, hop, gap) < fence->node_count)
			early = middle;
		else
			enough = middle;
	}
	return 2 * enough;
}

double fence_receive_time(const struct fence *fence)
{
	return (double) fence->bytes * fence->node_count /
	       fence->model->bytes_per_usec;
}
