/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waiting for what a rank commits: on this node, or by direct modex. */
#ifndef PMIX_FAB_HOST_MODEX_H
#define PMIX_FAB_HOST_MODEX_H

#include "host/server.h"

struct modex_request {
	uint32_t rank;
	/* Wait until it has committed this; or with NULL, anything. */
	const char *key;
	/* Do not wait at all: what it has by now will do. */
	bool at_once;
	/* In seconds, or 0 for the step's. */
	uint32_t timeout;
	/* Called once, perhaps from within modex_await(). Then see values.h. */
	void (*done)(void *arg, enum status status);
	void *arg;
};

struct modex *modex_create(struct server *server) NEVER_NULL;
void modex_install(pmix_server_module_t *module);

void modex_await(struct modex *modex, const struct modex_request *request);

/* A local rank has committed, or its task has exited. */
void modex_rank_changed(struct modex *modex, uint32_t rank);

#endif
