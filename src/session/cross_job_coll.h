/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collectives among jobs: one node of each brings what its job has gathered. */
#ifndef PMIX_FAB_SESSION_CROSS_JOB_COLL_H
#define PMIX_FAB_SESSION_CROSS_JOB_COLL_H

#include "rpc/rpc.h"

/* What the hub holds for all collectives that wait for a job. */
#define CROSS_JOB_BYTES_MAX ((size_t) 2048 << 20)

struct cross_job_colls;

/* Serves CALL_CROSS_JOB. */
struct cross_job_colls *
cross_job_colls_create(struct rpc *rpc,
		       bool (*is_running)(void *arg, const char *nspace),
		       void *arg);
void cross_job_colls_destroy(struct cross_job_colls *cross_job_colls);

void cross_job_colls_withdraw(struct cross_job_colls *cross_job_colls,
			      const struct caller *caller);

/* Fails those that it is part of. */
void cross_job_colls_job_ended(struct cross_job_colls *cross_job_colls,
			       const char *nspace);

#endif
