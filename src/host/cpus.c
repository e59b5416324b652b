/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/cpus.h"

static const hwloc_obj_type_t types[LEVEL_COUNT] = {
	[LEVEL_THREAD] = HWLOC_OBJ_PU,	     [LEVEL_CORE] = HWLOC_OBJ_CORE,
	[LEVEL_L1] = HWLOC_OBJ_L1CACHE,	     [LEVEL_L2] = HWLOC_OBJ_L2CACHE,
	[LEVEL_L3] = HWLOC_OBJ_L3CACHE,	     [LEVEL_NUMA] = HWLOC_OBJ_NUMANODE,
	[LEVEL_PACKAGE] = HWLOC_OBJ_PACKAGE,
};

/* Those of that level that have any of `cpus`. */
static hwloc_obj_t next_part(hwloc_topology_t topology, enum level level,
			     hwloc_const_cpuset_t cpus, hwloc_obj_t last)
{
	return hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus,
							  types[level], last);
}

static uint32_t count_parts(hwloc_topology_t topology, enum level level,
			    hwloc_const_cpuset_t cpus)
{
	uint32_t count = 0;

	for (hwloc_obj_t part = NULL;
	     (part = next_part(topology, level, cpus, part));)
		count++;
	return count;
}

/* Keeps `width` of them from `first` on, around the end if need be. */
static void keep_parts(hwloc_topology_t topology, enum level level,
		       uint64_t first, uint32_t width, hwloc_cpuset_t cpus)
{
	uint32_t count = count_parts(topology, level, cpus), index = 0;
	hwloc_cpuset_t kept = mem_check(hwloc_bitmap_alloc());

	for (hwloc_obj_t part = NULL;
	     count && (part = next_part(topology, level, cpus, part)); index++)
		if ((index + count - first % count) % count < width)
			hwloc_bitmap_or(kept, kept, part->cpuset);
	if (count)
		hwloc_bitmap_and(cpus, cpus, kept);
	hwloc_bitmap_free(kept);
}

void cpus_of_slot(hwloc_topology_t topology, const struct layout *layout,
		  uint32_t slot, hwloc_cpuset_t cpus)
{
	enum level unit = MIN(layout->binding, LEVEL_CORE);
	hwloc_cpuset_t own = mem_check(hwloc_bitmap_dup(cpus));
	uint32_t width = MAX(layout->width, 1);
	uint32_t turns = layout->spread > unit ?
				 count_parts(topology, layout->spread, own) :
				 0;
	hwloc_cpuset_t whole = mem_check(hwloc_bitmap_alloc());

	if (turns) {
		keep_parts(topology, layout->spread, slot, 1, own);
		slot /= turns;
	}
	keep_parts(topology, unit, (uint64_t) slot * width, width, own);
	for (hwloc_obj_t part = NULL;
	     (part = next_part(topology, layout->binding, own, part));)
		hwloc_bitmap_or(whole, whole, part->cpuset);
	/* A machine may lack that level. */
	hwloc_bitmap_or(whole, whole, own);
	hwloc_bitmap_and(cpus, cpus, whole);
	hwloc_bitmap_free(whole);
	hwloc_bitmap_free(own);
}
