/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events and log messages, which ranks send without waiting for a result. */
#ifndef PMIX_FAB_HOST_NOTIFY_H
#define PMIX_FAB_HOST_NOTIFY_H

#include "host/infos.h"
#include "host/server.h"

void notify_install(pmix_server_module_t *module);

/* Once OpenPMIx runs, which the rest needs too. */
void notify_start(void);

/* A CALL_EVENT, for this node's ranks. */
void notify_deliver(struct server *server, const struct envelope *call);

/* Raises an event of which a local rank is the affected process. */
void notify_about(struct server *server, const struct rank *rank,
		  pmix_status_t code, pmix_data_range_t range);

/* A job that this one has spawned has ended. */
void notify_job_end(struct server *server, const char *nspace, int exit_code);

/* In recovery: tell the local ranks that one, on any node, has died. */
void notify_death(struct server *server, const char *nspace, uint32_t rank,
		  int wait_status);

/* In recovery: the step goes on without it. */
void notify_node_down(struct server *server, uint32_t node);

#endif
