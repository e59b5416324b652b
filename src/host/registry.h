/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling OpenPMIx about jobs: our own, and those that our ranks meet. */
#ifndef PMIX_FAB_HOST_REGISTRY_H
#define PMIX_FAB_HOST_REGISTRY_H

#include "host/infos.h"
#include "host/server.h"

/* `job` is NULL unless the status is STATUS_OK. It lasts for the callback. */
typedef void registry_found_f(void *arg, enum status status,
			      const struct job *job);

struct registry *registry_create(struct server *server) NEVER_NULL;

/* Register our own job, once OpenPMIx runs. */
void registry_start(struct registry *registry);

/* Its head has described another job; and that job has ended. */
void registry_introduce(struct registry *registry, struct job *record);
void registry_job_ended(struct registry *registry, const char *nspace);

/* Calls back once OpenPMIx knows the job, which may be at once. */
void registry_find(struct registry *registry, const char *nspace,
		   registry_found_f *found, void *arg);

/* NULL unless it is known already. */
const struct job *registry_peek(struct registry *registry, const char *nspace);

/* Ours, and then the others that are known and have not ended; or NULL. */
const struct job *registry_next(struct registry *registry,
				const struct job *last);

#endif
