/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * PMI_PORT outlives its step in the environment of whatever a task submits, and
 * MPICH fails if nobody answers there. So every agent listens on the same port,
 * at a loopback address of its own, and slurmd on that port at all the others.
 * Only root can bind it. Nothing here exits, so the plugin may use it.
 */
#ifndef PMIX_FAB_PROTO_PMI_PORT_H
#define PMIX_FAB_PROTO_PMI_PORT_H

#include <netinet/in.h>

/* Unassigned, and below those that NFS and RPC clients take. */
#define PMI_PORT_NUMBER 291

/* Both return a listener or -errno. */
int pmi_port_listen_for_node(void);
/* At a free address near `random`. On any port, if that one cannot be had. */
int pmi_port_listen_for_step(uint32_t random);

#endif
