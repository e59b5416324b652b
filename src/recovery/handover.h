/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * In recovery, a node may finish and leave before a loss that has kept a result
 * from others is even known. So it leaves its last results with the head.
 */
#ifndef PMIX_FAB_RECOVERY_HANDOVER_H
#define PMIX_FAB_RECOVERY_HANDOVER_H

#include "coll/colls.h"
#include "node/node.h"

struct handover *handover_create(struct node *node, struct colls *colls);
/* Accepts NULL. */
void handover_destroy(struct handover *handover);

/* Begins that, unless it has. Returns whether it is done. */
bool handover_start(struct handover *handover);

/* Ends that collective with what a leaver had, or else as failed. */
void handover_fetch(struct handover *handover, const struct coll_id *id);

#endif
