/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Queries by `pmix-fab status`. It asks through slurmd, we call it back, and
 * pass on the head's report.
 */
#ifndef PMIX_FAB_STATUS_LISTENER_H
#define PMIX_FAB_STATUS_LISTENER_H

#include "node/node.h"

struct status_listener;

/* Takes over `listener`. A step can do without one, and then this is NULL. */
struct status_listener *status_listener_create(struct node *node, int listener);

#endif
