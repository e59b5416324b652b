/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The step's two directories on a node: one in the spool, one for the ranks. */
#ifndef PMIX_FAB_AGENT_SPOOL_H
#define PMIX_FAB_AGENT_SPOOL_H

#include "job/step.h"

/*
 * As root: reclaim what dead steps left, and make the entry in the spool.
 * Returns a descriptor that marks it as in use, or -1 after logging why.
 */
int spool_create(const struct step *step);

/* As root, after that: a listener for `pmix-fab status`, or -1. */
int spool_listen_for_status(const struct step *step);

/* As the user. False after logging why. */
bool spool_create_client_dir(const struct step *step);

/*
 * As the user: remove all but the entry itself, which only root can. False if
 * another process has to try.
 */
bool spool_clean(const char *server_dir, const char *client_dir);

/* As the user: where the PMIx server can keep its files. */
const char *spool_server_dir(const struct step *step);

#endif
