/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the links and the head say of other nodes goes into the membership. */
#ifndef PMIX_FAB_AGENT_PEER_FAILURES_H
#define PMIX_FAB_AGENT_PEER_FAILURES_H

#include "node/node.h"

/* Serves CALL_RANK_DIED, CALL_SESSION_RANKS_DIED and CALL_NODE_LOST. */
struct peer_failures *peer_failures_create(struct node *node);

void peer_failures_link_ended(struct peer_failures *peer_failures,
			      uint32_t peer, enum link_end end);

#endif
