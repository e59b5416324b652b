/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which CPUs a slot of a node has. */
#ifndef PMIX_FAB_HOST_CPUS_H
#define PMIX_FAB_HOST_CPUS_H

#include <hwloc.h>

#include "job/spawn_plan.h"

/* Narrows `cpus`, which are those that the step may use. */
void cpus_of_slot(hwloc_topology_t topology, const struct layout *layout,
		  uint32_t slot, hwloc_cpuset_t cpus);

#endif
