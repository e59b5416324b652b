/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers the query that is PING_QUERY. */
#ifndef PMIX_FAB_HOST_PING_H
#define PMIX_FAB_HOST_PING_H

#include "host/server.h"

/* `answer` is borrowed, and NULL if the query makes no sense. */
typedef void ping_done_f(void *arg, const pmix_byte_object_t *answer);

void ping_attach(struct server *server);
void ping_start(struct server *server, const pmix_query_t *query,
		ping_done_f *done, void *arg);

#endif
