/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The PMIx query with which `pmix-fab check` has its agent call other nodes.
 *
 * Its qualifier PING_NODES holds a list of node numbers, as wire.h encodes it.
 * The answer holds the name of the provider, which is empty without one, and
 * for each node: the link_way that ought to reach it, the one that does, and
 * the round trip in microseconds. LINK_WAY_NONE means that it did not answer.
 */
#ifndef PMIX_FAB_PING_H
#define PMIX_FAB_PING_H

/* OpenPMIx reserves the keys that start with "pmix". */
#define PING_QUERY "slurm.fab.ping"
#define PING_NODES "slurm.fab.ping.nodes"
#define PING_NODES_MAX 64

#endif
