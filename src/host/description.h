/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a rank learns of its job beyond what OpenPMIx holds: of the other ranks,
 * and of the other nodes. All functions that return a blob return pairs.
 */
#ifndef PMIX_FAB_HOST_DESCRIPTION_H
#define PMIX_FAB_HOST_DESCRIPTION_H

#include "host/openpmix/dstore.h"
#include "host/server.h"

/* Whether the job is small enough to tell each rank where all others are. */
bool description_is_full(struct server *server);

/* All that there is to know, and only what clients do not ask for. */
struct blob *description_of_rank(struct server *server,
				 uint32_t rank) NEVER_NULL;
struct blob *description_of_place(const struct job *job,
				  uint32_t rank) NEVER_NULL;

/* For the wildcard rank. */
struct blob *description_of_node(const struct job *job,
				 uint32_t node) NEVER_NULL;
struct blob *description_of_node_list(struct server *server) NEVER_NULL;

/* The members of an application's process set. */
struct blob *description_of_pset(struct server *server,
				 uint32_t app) NEVER_NULL;

/* What every rank gets at its start. */
void description_add_common(struct server *server, struct response *response);

/* False if there is no room. */
bool description_share(struct server *server, struct dstore *store);

#endif
