/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a rank learns of its job beyond what OpenPMIx holds: of the other ranks,
 * and of the other nodes. All functions that return a blob return pairs.
 */
#ifndef PMIX_FAB_HOST_DESCRIPTION_H
#define PMIX_FAB_HOST_DESCRIPTION_H

#include "host/openpmix/dstore.h"
#include "job/job.h"
#include "node/node.h"

/* Whether the job is small enough to tell each rank where all others are. */
bool description_is_full(void);

/* All that there is to know, and only what clients do not ask for. */
struct blob *description_of_rank(uint32_t rank) NEVER_NULL;
struct blob *description_of_place(uint32_t rank) NEVER_NULL;

/* For the wildcard rank. */
struct blob *description_of_node(const struct job *job,
				 uint32_t node) NEVER_NULL;
struct blob *description_of_node_list(void) NEVER_NULL;

/* The members of an application's process set. */
struct blob *description_of_pset(uint32_t app) NEVER_NULL;

/* What every rank gets at its start. */
void description_add_common(struct response *response);

/* False if there is no room. */
bool description_share(struct dstore *store);

#endif
