/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The trees of a collective and the sizes of its messages: arithmetic alone,
 * on the places 0 to count - 1 of its participants. Place 0 is the root.
 */
#ifndef PMIX_FAB_COLL_TREE_SHAPE_H
#define PMIX_FAB_COLL_TREE_SHAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TREE_SHAPE_STRIPES 2

/* Alike on all nodes. Only tests and the simulator depart from the default. */
struct tree_shape_tuning {
	/* The root alone serves up to this many others. */
	uint32_t flat_max;
	/* Beyond that, the most children that a node has in the wide tree. */
	uint32_t width_max;
	/* A subtree's bytes go up unasked if they are no more than this. */
	size_t eager_max;
	/* The most bytes that a wide broadcast sends on its longest path. */
	size_t wide_path_max;
	/* A chunk is about the geometric mean of this and the whole. */
	size_t chunk_scale;
	size_t result_max;
	/* The most memory for collectives that cannot take a message yet. */
	size_t held_max;
};

extern const struct tree_shape_tuning tree_shape_default_tuning;

/* A place's neighbours in one tree. The root is its own parent. */
struct branch {
	uint32_t parent;
	uint32_t child_count;
	uint32_t first_child;
};

/* The tree that gathers, and that broadcasts little data. */
struct branch tree_shape_wide(const struct tree_shape_tuning *tuning,
			      uint32_t count, uint32_t place);

/*
 * One of two binary trees that each carry half of a large result. Apart from
 * the root, no place has children in both, so none sends more than it gets.
 */
struct branch tree_shape_stripe(unsigned int stripe, uint32_t count,
				uint32_t place);

/* Whether a result of `size` bytes goes down the stripes, in chunks. */
bool tree_shape_is_striped(const struct tree_shape_tuning *tuning,
			   uint32_t count, size_t size);

size_t tree_shape_chunk_size(const struct tree_shape_tuning *tuning,
			     size_t size);

/*
 * The places next to `place`, each once. A step whose wide tree has one level
 * seldom needs the stripes, so there they are left out. The caller frees them.
 */
uint32_t *tree_shape_neighbours(const struct tree_shape_tuning *tuning,
				uint32_t count, uint32_t place, size_t *found);

#endif
