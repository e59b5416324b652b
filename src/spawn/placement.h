/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where spawned ranks go. Their step overlaps the others, so Slurm would put
 * them on CPUs that are in use; we fill the allocation's free slots first.
 */
#ifndef PMIX_FAB_SPAWN_PLACEMENT_H
#define PMIX_FAB_SPAWN_PLACEMENT_H

#include "job/job.h"
#include "job/spawn_plan.h"

struct placement;

/* A node, by its index in the allocation, and one of its slots. */
struct rank_slot {
	uint32_t node, slot;
};

/* The job's ranks take their slots. Borrows `step`. `plan` is the job's own. */
struct placement *placement_create(const struct step *step,
				   const struct job *job,
				   const struct spawn_plan *plan);
void placement_destroy(struct placement *placement);

/*
 * Each rank's slot, for the caller to free. Or
 * NULL, and `problem` is for the caller to free. `home` is the parent's node.
 * Sets the plan's het_group.
 */
struct rank_slot *placement_take(struct placement *placement,
				 struct spawn_plan *plan, const char *home,
				 char **problem);
void placement_give_back(struct placement *placement,
			 const struct rank_slot *rank_slots, uint32_t count);

const char *placement_node_name(const struct placement *placement,
				uint32_t node);

/* It gets no more ranks. Returns whether that is news. */
bool placement_avoid(struct placement *placement, const char *host);
bool placement_is_avoided(const struct placement *placement, uint32_t node);

/* The job still has this host. Then query those of which that was not said. */
void placement_confirm(struct placement *placement, const char *host);
void placement_each_unconfirmed(struct placement *placement,
				void (*visit)(void *arg, const char *host),
				void *arg);

void placement_each_avoided(const struct placement *placement,
			    void (*visit)(void *arg, const char *host),
			    void *arg);

/* The free slots, in the form of SLURM_TASKS_PER_NODE. The caller frees it. */
char *placement_free_slots(const struct placement *placement);

#endif
