/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What is key K of rank R? The one place that answers that for our own job,
 * from its description and from what its ranks have committed.
 */
#ifndef PMIX_FAB_HOST_ANSWERS_H
#define PMIX_FAB_HOST_ANSWERS_H

#include "host/server.h"

/* It creates the server's `values` too. */
struct answers *answers_create(struct server *server) NEVER_NULL;

/* Take the ranks' requests from OpenPMIx, once that runs. */
struct clients *answers_start(struct answers *answers) NEVER_NULL;

/* Whether ranks can read step_store_dir(). */
bool answers_are_shared(const struct answers *answers);

#endif
