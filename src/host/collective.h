/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PMIx's collectives: fence, connect, disconnect, and a group's construct and
 * destruct. */
#ifndef PMIX_FAB_HOST_COLLECTIVE_H
#define PMIX_FAB_HOST_COLLECTIVE_H

#include "host/group.h"
#include "host/server.h"

struct collectives;

struct collectives *collectives_create(struct server *server) NEVER_NULL;

/* A local rank enters one. It gets its answer when that is over. */
void collectives_enter(struct collectives *all,
		       const struct collective_request *request,
		       struct response *response);

/* A local rank's connection has closed before it finalised. */
void collectives_rank_lost(struct collectives *all, const struct rank *rank);

/* In recovery, a local rank has been declared dead. */
void collectives_rank_died(struct collectives *all);

/* Other nodes hold outdated values, so the job's next fence collects. */
void collectives_collect_next(struct collectives *all);

#endif
