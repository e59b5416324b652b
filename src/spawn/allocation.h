/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The job's nodes, on which spawned steps are placed. srun's list is out of
 * date if the job has been resized, so a node may correct it until the first
 * spawn.
 */
#ifndef PMIX_FAB_SPAWN_ALLOCATION_H
#define PMIX_FAB_SPAWN_ALLOCATION_H

#include "spawn/placement.h"
#include "step/head_view.h"

struct allocation *allocation_create(struct view *view);
void allocation_destroy(struct allocation *allocation);

/* From the first call on, no correction is taken. */
struct placement *allocation_placement(struct allocation *allocation);

#endif
