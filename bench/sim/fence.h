/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One whole-step fence that all nodes enter at once, by each algorithm. */
#ifndef PMIX_FAB_SIM_FENCE_H
#define PMIX_FAB_SIM_FENCE_H

#include "coll/tree_shape.h"
#include "model.h"

struct fence {
	const struct model *model;
	uint32_t node_count;
	/* From each node. 0 for a barrier. */
	size_t bytes;
};

/* Runs src/coll. Exits if any node gets a wrong result, or none. */
struct outcome fence_ours(const struct fence *fence,
			  const struct tree_shape_tuning *tuning);

/* The rest are models. */
double fence_stock_ring(const struct fence *fence);
double fence_stock_tree(const struct fence *fence);

/* The least that a gather and a broadcast can take, on any trees. */
double fence_best_barrier(const struct fence *fence);

/* What one node needs to receive the whole result. */
double fence_receive_time(const struct fence *fence);

#endif
