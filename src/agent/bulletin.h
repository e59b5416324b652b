/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the head hears of this node's ranks, so that it can decide. */
#ifndef PMIX_FAB_AGENT_BULLETIN_H
#define PMIX_FAB_AGENT_BULLETIN_H

#include "agent/exits.h"

struct bulletin;

struct bulletin *bulletin_create(struct node *node);

/* A rank's state may have changed. */
void bulletin_update(struct bulletin *bulletin);

/* `rank` may be NULL. */
void bulletin_failure(struct bulletin *bulletin, enum failure_kind kind,
		      const struct rank *rank, int code, unsigned flags,
		      const char *text);

void bulletin_exit(struct bulletin *bulletin, const struct rank *rank,
		   struct rank_end end);

/* Send what is being held back. */
void bulletin_flush(struct bulletin *bulletin);

#endif
