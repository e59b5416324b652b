/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where each local rank runs: its CPUs, and how near each device is to them. A
 * rank learns that of its siblings as it initialises, and so waits there until
 * all have started.
 */
#ifndef PMIX_FAB_HOST_LOCALITY_H
#define PMIX_FAB_HOST_LOCALITY_H

#include "host/infos.h"
#include "host/server.h"

struct locality *locality_create(struct server *server) NEVER_NULL;

/* Each task has reported its CPUs, or has exited. */
void locality_all_reported(struct locality *locality);

/* Whether the ranks are placed. If not, `ready` is called once they are. */
bool locality_await(struct locality *locality, void (*ready)(void *arg),
		    void *arg);

/* Adds nothing before that, or if its CPUs are unknown. */
void locality_add(struct locality *locality, struct infos *infos,
		  const struct rank *rank, bool with_distances);

#endif
