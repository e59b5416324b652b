/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where each local rank runs: its CPUs, and how near each device is to them. */
#ifndef PMIX_FAB_HOST_LOCALITY_H
#define PMIX_FAB_HOST_LOCALITY_H

#include "host/infos.h"
#include "node/node.h"

/* Register them, as far as known; then the ranks may start. */
void locality_place_ranks(void (*ready)(void *arg), void *arg);

/* Adds nothing before that is done, or if its CPUs are unknown. */
void locality_add(struct infos *infos, const struct rank *rank,
		  bool with_distances);

#endif
