/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A spawn, as a front end puts it together. All text is copied. */
#ifndef PMIX_FAB_SPAWN_REQUEST_H
#define PMIX_FAB_SPAWN_REQUEST_H

#include "node/node.h"

enum spawn_key {
	SPAWN_HOST,
	/* Where a host without a number has all its slots; and where it has
	 * one. */
	SPAWN_HOSTFILE,
	SPAWN_MACHINEFILE,
	SPAWN_WDIR,
	SPAWN_PATH,
	/* Of an installation with bin and lib. */
	SPAWN_INSTALLATION,
	SPAWN_MAP_BY,
	SPAWN_RANK_BY,
	SPAWN_BIND_TO,
	SPAWN_PATTERN,
	SPAWN_WIDTH,
	SPAWN_PSET,
};

struct spawn;

struct spawn *spawn_create(struct node *node, const struct rank *parent);

/* For what concerns it as a whole. Its lists are freed with it. */
struct spawn_plan *spawn_plan(struct spawn *spawn);

/* The next three concern this one. With no `cwd`, it has the parent's. */
struct spawn_app *spawn_add_app(struct spawn *spawn, uint32_t size,
				const char *program, const char *cwd);
void spawn_add_argument(struct spawn *spawn, const char *argument);
void spawn_add_variable(struct spawn *spawn, struct spawn_variable variable);
/* `name` is what the user knows the key as. */
void spawn_direct(struct spawn *spawn, enum spawn_key key, const char *name,
		  const char *value);

/* It is to fail, and the user is to hear the first such reason. */
void spawn_refuse(struct spawn *spawn, const char *format, ...)
	PRINTF_LIKE(2, 3);

/* Frees it. The reply is that of CALL_SPAWN. */
void spawn_send(struct spawn *spawn, uint32_t timeout,
		envelope_handler_f *reply, void *arg);

#endif
