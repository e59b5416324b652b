/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The CPUs of spawned ranks. Slurm would give an overlapping step the same ones
 * as its parent, so each gets those of its own slot.
 */
#ifndef PMIX_FAB_HOST_BINDING_H
#define PMIX_FAB_HOST_BINDING_H

#include "host/server.h"

/* Binds its task, and corrects its `cpus`, if the plan asks for that. */
void binding_apply(struct server *server, struct rank *rank);

#endif
