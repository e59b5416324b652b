/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events and log messages, which ranks send without waiting for a result. */
#ifndef PMIX_FAB_HOST_NOTIFY_H
#define PMIX_FAB_HOST_NOTIFY_H

#include "host/infos.h"
#include "node/node.h"

/* Raises an event of which a local rank is the affected process. */
void notify_about(const struct rank *rank, pmix_status_t code,
		  pmix_data_range_t range);

/* A job that this one has spawned has ended. */
void notify_job_end(const char *nspace, int exit_code);

/* In recovery: tell the local ranks that one, on any node, has died. */
void notify_death(const char *nspace, uint32_t rank, int wait_status);

/* In recovery: the step goes on without it. */
void notify_node_down(uint32_t node);

#endif
