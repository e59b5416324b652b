/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's hwloc topology: found once, cached, and given to ranks. */
#ifndef PMIX_FAB_HOST_TOPOLOGY_H
#define PMIX_FAB_HOST_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>

#include "conf/names.h"

#define TOPOLOGY_UNREADABLE_TEXT                                 \
	"hwloc cannot read the node's topology: remove " RUN_DIR \
	"/topology.* and try lstopo there"

struct topology {
	char *xml;
	hwloc_topology_t loaded;
};

/*
 * Get the XML from the cache, or else find and cache it. Call it before
 * dropping root, which keeps the cache from users. False after logging why.
 */
bool topology_fetch(struct topology *topology, const char *node_name);

/* Parse it, without hwloc's plugins, unless that has been done. */
bool topology_load(struct topology *topology);

#endif
