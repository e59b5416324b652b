/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this node's ranks are doing, for `pmix-fab status`. */
#ifndef PMIX_FAB_STATUS_SNAPSHOT_H
#define PMIX_FAB_STATUS_SNAPSHOT_H

#include "node/node.h"

struct snapshot;

/* Serves CALL_SNAPSHOT and CALL_MEMBERS. */
struct snapshot *snapshot_create(struct node *node);
void snapshot_destroy(struct snapshot *snapshot);

#endif
