/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Components of a heterogeneous job may share a node, each under a slurmstepd
 * of its own. Their ranks need one PMIx server to see each other as local. So
 * the first agent serves them all, and the others hand it their slurmstepd.
 */
#ifndef PMIX_FAB_TASKS_SHARED_NODE_H
#define PMIX_FAB_TASKS_SHARED_NODE_H

#include "job/step.h"

/*
 * As root. Returns a listener if we are the first, or -1 after logging why.
 * If another was, it hands over CONTROL_FD and HOOKS_FD, and exits.
 */
int share_elect(const struct step *step);

/* What another agent hands over. */
struct share_handover {
	uint32_t own_rank;
	int control, hooks;
};

/* The next connection from another agent, or -1. */
int share_accept(int listener);

/* Once that connection is readable. */
bool share_receive(int connection, struct share_handover *handover);

/* Tell a slurmstepd which process is its agent. False after logging why. */
bool share_greet(int control, pid_t agent);

#endif
