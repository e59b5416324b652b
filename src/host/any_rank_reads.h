/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the rank that has committed a key, for a read that names none. */
#ifndef PMIX_FAB_HOST_ANY_RANK_READS_H
#define PMIX_FAB_HOST_ANY_RANK_READS_H

#include "host/server.h"

/* With STATUS_OK, values_of() that rank has the key. */
typedef void any_rank_found_f(void *arg, enum status status, uint32_t rank);

void any_rank_attach(struct server *server);

/* A rank of which this node has the key already, or RANK_ALL. */
uint32_t any_rank_known(struct server *server, const char *key);

/* Asks all nodes, again and again for `timeout` seconds, or for 0 once. */
void any_rank_find(struct server *server, const char *key, uint32_t timeout,
		   any_rank_found_f *found, void *arg);

#endif
