/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling OpenPMIx about jobs: our own, and those that our ranks meet. */
#ifndef PMIX_FAB_HOST_REGISTRY_H
#define PMIX_FAB_HOST_REGISTRY_H

#include "host/infos.h"
#include "node/node.h"

/* `job` is NULL unless the status is STATUS_OK. It lasts for the callback. */
typedef void registry_found_f(void *arg, enum status status,
			      const struct job *job);

/* Start registering our own job. */
void registry_attach(void);

/* Calls back once OpenPMIx knows the job, which may be at once. */
void registry_find(const char *nspace, registry_found_f *found, void *arg);

/* NULL unless it is known already. */
const struct job *registry_peek(const char *nspace);

/* Ours, and then the others that are known and have not ended; or NULL. */
const struct job *registry_next(const struct job *last);

#endif
