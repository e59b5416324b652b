/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * This head's place in a session. The first head runs the hub, and opens a port
 * for it only when others may come: to spawn, or for a rendezvous file.
 */
#ifndef PMIX_FAB_SESSION_SESSION_H
#define PMIX_FAB_SESSION_SESSION_H

#include "step/router.h"

/* Call it before the event loop. NULL after logging why. */
struct session *session_create(struct view *view, struct router *router);
void session_destroy(struct session *session);

/* For the hub, or for another job. */
void session_post(struct session *session, const struct envelope *envelope);

/* What a spawned head needs to join, or NULL with errno set. */
const char *session_hub_address(struct session *session);

/* srun is gone. The event loop ends once no other job needs this head. */
void session_leave(struct session *session);

#endif
