/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The PMIx server for this node's ranks. OpenPMIx allows one for each process.
 *
 * The agent's event loop is OpenPMIx's own progress thread. So an upcall may
 * use the node's state directly, any reply may be given from there, and no
 * blocking PMIx function may be called.
 */
#ifndef PMIX_FAB_HOST_HOST_H
#define PMIX_FAB_HOST_HOST_H

#include "host/topology.h"
#include "node/node.h"

/* Set OpenPMIx's environment. Call it before the process has threads. */
void host_prepare_environment(void);

/*
 * Start the server, from the main thread. Returns its event base, on which all
 * else must happen, or NULL after logging why.
 */
struct event_base *host_start(const struct step *step, const char *directory,
			      const struct topology *topology);

/* Register the job. */
void host_attach(struct node *node);

/* The socket at which ranks connect. */
int host_listener(void);

/* Adds variables, as a hook's answer has them. False on failure. */
bool host_put_environment(const struct rank *rank, struct writer *out);

/* Let the ranks that wait in PMIx_Abort return from it. */
void host_release_aborters(void);

/* Remove the files that ranks registered for clean-up. */
void host_finish(void (*done)(void *arg), void *arg);

#endif
