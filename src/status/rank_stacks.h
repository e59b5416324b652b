/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ranks' stacks, which pmix-fab-stacks takes for us. */
#ifndef PMIX_FAB_STATUS_RANK_STACKS_H
#define PMIX_FAB_STATUS_RANK_STACKS_H

#include "tasks/stepds.h"

struct stacks;

/* Serves CALL_STACKS. */
struct stacks *stacks_create(struct node *node, struct stepds *stepds);

#endif
