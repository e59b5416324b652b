/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * In recovery, a node may finish and leave before a loss that has kept a result
 * from others is even known. So it leaves its last results with the head.
 */
#ifndef PMIX_FAB_NODE_LEGACY_H
#define PMIX_FAB_NODE_LEGACY_H

#include "coll/colls.h"
#include "node/node.h"

struct legacy *legacy_create(struct node *node, struct colls *colls);
/* Accepts NULL. */
void legacy_destroy(struct legacy *legacy);

/* Begins that, unless it has. Returns whether it is done. */
bool legacy_hand_over(struct legacy *legacy);

/* Ends that collective with what a leaver had, or else as failed. */
void legacy_claim(struct legacy *legacy, const struct coll_id *id);

#endif
