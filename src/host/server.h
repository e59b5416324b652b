/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of the PMIx host share. Each family of upcalls has a file. */
#ifndef PMIX_FAB_HOST_SERVER_H
#define PMIX_FAB_HOST_SERVER_H

#include <pmix.h>
#include <pmix_server.h>

#include "host/topology.h"
#include "node/node.h"

/* OpenPMIx gives upcalls no argument of ours, so there is one of these. */
struct server {
	struct node *node;
	const struct topology *topology;
	struct groups *groups;
	struct collectives *collectives;
	struct programs *programs;
};

extern struct server server;

/* The local rank that `proc` names, or NULL. */
struct rank *server_rank(const pmix_proc_t *proc);

/* Whether to refuse what a rank sends without waiting, as it piles up. */
bool server_is_flooded(void);

/* Have OpenPMIx forget a rank, and remove the files that it registered. */
void server_deregister(const struct rank *rank);

/* Tell OpenPMIx how many of a job's ranks are on this node, and nothing else.
 */
void server_set_local_count(const char *nspace, uint32_t local_count);

/* Ends the step, if OpenPMIx answered `what` with an error. */
bool server_check(pmix_status_t status, const char *what);

/* Each sets its upcalls in the table. */
void modex_install(pmix_server_module_t *module);
void publish_install(pmix_server_module_t *module);
void spawn_install(pmix_server_module_t *module);
void notify_install(pmix_server_module_t *module);
void query_install(pmix_server_module_t *module);
void control_install(pmix_server_module_t *module);

/* Those that have state, once there is a node. */
void notify_attach(void);

#endif
