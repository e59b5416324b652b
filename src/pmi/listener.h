/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The step's PMI port. Each connection is a program of its own, and the kernel
 * says whose. One that is no rank gets pmix-fab-singleton for a server.
 */
#ifndef PMIX_FAB_PMI_LISTENER_H
#define PMIX_FAB_PMI_LISTENER_H

#include "node/node.h"

struct pmi_listener;

/*
 * A program of the rank's task has come, and its greeting waits to be read.
 * Returns whether it has taken over `fd`. `program` may be 0.
 */
typedef bool pmi_listener_admit_f(void *arg, struct rank *rank, pid_t program,
				  int fd);

/* Takes over `listener`. */
struct pmi_listener *pmi_listener_create(struct node *node, int fd,
					 pmi_listener_admit_f *admit,
					 void *arg);

/* As PMI_PORT has it. */
const char *pmi_listener_address(const struct pmi_listener *listener);

/* Have a program that was admitted run by itself after all. Borrows `fd`. */
void pmi_listener_send_singleton(struct pmi_listener *listener, int fd);

#endif
