/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The step's PMI port. Each connection is a program of its own, and the kernel
 * says whose. One that is no rank gets pmix-fab-solo for a server.
 */
#ifndef PMIX_FAB_AGENT_PMI_DOOR_H
#define PMIX_FAB_AGENT_PMI_DOOR_H

#include "node/node.h"

struct pmi_door;

/*
 * A program of the rank's task has come, and its greeting waits to be read.
 * Returns whether it has taken over `fd`. `program` may be 0.
 */
typedef bool pmi_door_admit_f(void *arg, struct rank *rank, pid_t program,
			      int fd);

/* Takes over `listener`. */
struct pmi_door *pmi_door_create(struct node *node, int listener,
				 pmi_door_admit_f *admit, void *arg);

/* As PMI_PORT has it. */
const char *pmi_door_address(const struct pmi_door *door);

/* Have a program that was admitted run by itself after all. Borrows `fd`. */
void pmi_door_send_solo(struct pmi_door *door, int fd);

#endif
