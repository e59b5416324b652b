/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the links and the head say of other nodes goes into the membership. */
#ifndef PMIX_FAB_AGENT_OBITUARY_H
#define PMIX_FAB_AGENT_OBITUARY_H

#include "node/node.h"

/* Serves CALL_RANK_DIED, CALL_KIN_DIED and CALL_NODE_LOST. */
struct obituary *obituary_create(struct node *node);

void obituary_link_ended(struct obituary *obituary, uint32_t peer,
			 enum link_end end);

#endif
