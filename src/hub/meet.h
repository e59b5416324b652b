/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collectives among jobs: one node of each brings what its job has gathered. */
#ifndef PMIX_FAB_HUB_MEET_H
#define PMIX_FAB_HUB_MEET_H

#include "rpc/rpc.h"

/* What the hub holds for all collectives that wait for a job. */
#define MEET_BYTES_MAX ((size_t) 2048 << 20)

struct meets;

/* Serves CALL_MEET. */
struct meets *meets_create(struct rpc *rpc,
			   bool (*is_running)(void *arg, const char *nspace),
			   void *arg);
void meets_destroy(struct meets *meets);

void meets_withdraw(struct meets *meets, const struct caller *caller);

/* Fails those that it is part of. */
void meets_job_ended(struct meets *meets, const char *nspace);

#endif
