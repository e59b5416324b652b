/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every tree is laid out as a heap. doc/developer/scale.md explains the
 * figures. */
#include "coll/tree_shape.h"

#include "coll/types.h"

const struct tree_shape_tuning tree_shape_default_tuning = {
	.flat_max = 32,
	.width_max = 16,
	.eager_max = 64 << 10,
	.wide_path_max = 4 << 20,
	.chunk_scale = 512,
	.result_max = COLL_RESULT_MAX,
	.held_max = COLL_HELD_MAX,
};

static uint32_t depth_at(uint32_t width, uint32_t count)
{
	uint64_t level = 1, places = 1;
	uint32_t depth = 0;

	for (; places < count; depth++) {
		level *= width;
		places += level;
	}
	return depth;
}

/* As few levels as allowed, and then no wider than they need to be. */
static uint32_t width_for(const struct tree_shape_tuning *tuning,
			  uint32_t count)
{
	uint32_t width = MAX(tuning->width_max, 2);
	uint32_t depth = depth_at(width, count);

	if (count - 1 <= MAX(tuning->flat_max, width))
		return count > 2 ? count - 1 : 1;
	while (width > 2 && depth_at(width - 1, count) == depth)
		width--;
	return width;
}

/* How many of `width` places from `first` on lie below `end`. */
static uint32_t places_below(uint64_t first, uint32_t width, uint32_t end)
{
	return first < end ? MIN(width, end - first) : 0;
}

struct branch tree_shape_wide(const struct tree_shape_tuning *tuning,
			      uint32_t count, uint32_t place)
{
	uint32_t width = width_for(tuning, count);
	uint64_t first = (uint64_t) place * width + 1;

	return (struct branch){
		.parent = place ? (place - 1) / width : 0,
		.child_count = places_below(first, width, count),
		.first_child = first,
	};
}

/* Stripe 1 is the mirror image of stripe 0, whose leaves are its last half. */
static uint32_t mirrored(unsigned int stripe, uint32_t count, uint32_t place)
{
	return stripe && place ? count - place : place;
}

struct branch tree_shape_stripe(unsigned int stripe, uint32_t count,
				uint32_t place)
{
	uint32_t index = mirrored(stripe, count, place);
	uint64_t first = index ? (uint64_t) index * 2 : 1;
	struct branch branch = {
		.parent = mirrored(stripe, count, index / 2),
		.child_count = places_below(first, index ? 2 : 1, count),
	};

	branch.first_child =
		stripe ? count - (first + branch.child_count - 1) : first;
	return branch;
}

bool tree_shape_is_striped(const struct tree_shape_tuning *tuning,
			   uint32_t count, size_t size)
{
	uint32_t width = width_for(tuning, count);

	return count > 2 && (uint64_t) size * width * depth_at(width, count) >
				    tuning->wide_path_max;
}

/*
 * Small chunks pay for more messages, and large ones take longer to fill the
 * pipeline. The sum is least at a square root of the whole.
 */
size_t tree_shape_chunk_size(const struct tree_shape_tuning *tuning,
			     size_t size)
{
	uint64_t chunk = 1;

	while (chunk * chunk < (uint64_t) size * tuning->chunk_scale)
		chunk *= 2;
	return chunk;
}

static void add_once(uint32_t *list, size_t *found, uint32_t place)
{
	for (size_t i = 0; i < *found; i++)
		if (list[i] == place)
			return;
	list[(*found)++] = place;
}

uint32_t *tree_shape_neighbours(const struct tree_shape_tuning *tuning,
				uint32_t count, uint32_t place, size_t *found)
{
	const struct branch branches[] = {
		tree_shape_wide(tuning, count, place),
		tree_shape_stripe(0, count, place),
		tree_shape_stripe(1, count, place),
	};
	size_t trees = count - 1 > tuning->flat_max ? ARRAY_SIZE(branches) : 1;
	uint32_t *list =
		mem_alloc(branches[0].child_count + 3 * trees, sizeof(*list));

	*found = 0;
	for (size_t tree = 0; tree < trees; tree++) {
		if (place)
			add_once(list, found, branches[tree].parent);
		for (uint32_t i = 0; i < branches[tree].child_count; i++)
			add_once(list, found, branches[tree].first_child + i);
	}
	return list;
}
