/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The PMIx server for this node's ranks. OpenPMIx is started only when the
 * first of them connects, and runs on the agent's event loop. So an upcall may
 * use the node's state directly, any reply may be given from there, and no
 * blocking PMIx function may be called.
 */
#ifndef PMIX_FAB_HOST_HOST_H
#define PMIX_FAB_HOST_HOST_H

#include "host/server.h"

/* Ranks connect at the socket `listener`. `directory` is for OpenPMIx's files.
 */
struct server *host_create(struct node *node, struct topology *topology,
			   const char *directory, int listener) NEVER_NULL;

/* Start it, unless it runs. False after failing the node. */
bool host_need_openpmix(struct server *server);

/* Adds variables, as a hook's answer has them. */
void host_put_environment(struct server *server, const struct rank *rank,
			  struct writer *out);

/* Let the ranks that wait in PMIx_Abort return from it. */
void host_release_aborters(struct server *server);

/* Remove the files that ranks registered for clean-up. */
void host_finish(struct server *server, void (*done)(void *arg), void *arg);

#endif
