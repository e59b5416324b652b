/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ranks that promise heartbeats. Time in which one is paused does not count. */
#ifndef PMIX_FAB_HOST_HEARTBEAT_H
#define PMIX_FAB_HOST_HEARTBEAT_H

#include "host/server.h"

struct heartbeats *heartbeats_create(struct server *server) NEVER_NULL;
void heartbeat_install(pmix_server_module_t *module);

/* A local rank has sent one. */
void heartbeat_note(struct heartbeats *heartbeats, uint32_t rank);

#endif
