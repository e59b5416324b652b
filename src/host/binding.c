/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/binding.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "host/cpus.h"
#include "host/server.h"

void binding_apply(struct server *server, struct rank *rank)
{
	const struct node *node = server->node;
	const struct spawn_plan *plan = node->plan;
	const struct layout *layout =
		&plan->apps[node->job->rank_app[rank->rank]].layout;
	unsigned words = (unsigned) rank->cpu_words;
	hwloc_cpuset_t cpus;
	char *problem;

	if (layout->binding <= LEVEL_NONE)
		return;
	if (!topology_load(server->topology)) {
		node->ops->failure(node->arg, FAILURE_NODE, NULL, 0,
				   TOPOLOGY_UNREADABLE_TEXT);
		return;
	}
	cpus = mem_check(hwloc_bitmap_alloc());
	hwloc_bitmap_from_ulongs(cpus, words, rank->cpus);
	cpus_of_slot(server->topology->loaded, layout,
		     rank->rank < plan->slot_count ?
			     plan->slots[rank->rank] :
			     node->job->local_rank[rank->rank],
		     cpus);
	hwloc_bitmap_to_ulongs(cpus, words, rank->cpus);
	hwloc_bitmap_free(cpus);
	if (!sched_setaffinity(rank->pid, words * sizeof(*rank->cpus),
			       (cpu_set_t *) rank->cpus) ||
	    errno == ESRCH)
		return;
	problem = mem_printf(
		"a spawned rank cannot be bound to its CPUs: %s; spawn it with bind_to=none",
		strerror(errno));
	node->ops->failure(node->arg, FAILURE_NODE, NULL, 0, problem);
	free(problem);
}
