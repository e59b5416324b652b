/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling OpenPMIx about jobs: our own, and those that our ranks meet. */
#ifndef PMIX_FAB_HOST_REGISTRY_H
#define PMIX_FAB_HOST_REGISTRY_H

#include "host/infos.h"
#include "node/node.h"

/* `job` is NULL unless the status is STATUS_OK. It lasts as long as we do. */
typedef void registry_found_f(void *arg, enum status status,
			      const struct job *job);

/* Start registering our own job. */
void registry_attach(void);

/* Calls back once OpenPMIx knows the job, which may be at once. */
void registry_find(const char *nspace, registry_found_f *found, void *arg);

/*
 * Have this job's other agents register one too. From OpenPMIx 5 on, a rank's
 * question about a job that its server does not know never reaches us.
 */
void registry_introduce(const struct job *job);

/*
 * OpenPMIx counts one rank less after each lost connection, although the task
 * may start another program.
 */
void registry_recount(void);

#endif
