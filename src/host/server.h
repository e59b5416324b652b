/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of the PMIx host share. Each family of upcalls has a file. */
#ifndef PMIX_FAB_HOST_SERVER_H
#define PMIX_FAB_HOST_SERVER_H

#include <pmix.h>
#include <pmix_server.h>

#include "host/topology.h"
#include "node/node.h"

struct server {
	struct node *node;
	struct topology *topology;
	struct answers *answers;
	struct collectives *collectives;
	struct groups *groups;
	struct heartbeats *heartbeats;
	struct holds *holds;
	struct locality *locality;
	struct modex *modex;
	struct programs *programs;
	struct registry *registry;
	struct values *values;
	/* What only host.c needs. */
	struct host *host;
};

/* OpenPMIx gives upcalls no argument of ours, and has one server a process. */
void server_take_upcalls(struct server *server);
struct server *server_of_upcalls(void);

/* The local rank that `proc` names, or NULL. */
struct rank *server_rank(const struct server *server, const pmix_proc_t *proc);

/* Whether to refuse what a rank sends without waiting, as it piles up. */
bool server_is_flooded(const struct server *server);

/* Have OpenPMIx forget a rank, and remove the files that it registered. */
void server_deregister(const struct server *server, const struct rank *rank);

/* Tell OpenPMIx how many of a job's ranks are on this node, and no more. */
void server_set_local_count(const char *nspace, uint32_t local_count);

/* Ends the step, if OpenPMIx answered `what` with an error. */
bool server_check(const struct server *server, pmix_status_t status,
		  const char *what);

/* Each sets its upcalls in the table. */
void publish_install(pmix_server_module_t *module);
void spawn_install(pmix_server_module_t *module);
void query_install(pmix_server_module_t *module);
void control_install(pmix_server_module_t *module);

#endif
