/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The summary that SLURM_PMIX_FAB_STATS asks for. */
#ifndef PMIX_FAB_STATUS_STATS_H
#define PMIX_FAB_STATUS_STATS_H

#include "step/head_view.h"

/* Asks all nodes, which answer as they leave. `done` follows the last. */
struct stats *stats_create(const struct view *view, void (*done)(void *arg),
			   void *arg);
void stats_destroy(struct stats *stats);

bool stats_are_due(const struct stats *stats);
void stats_print(const struct stats *stats);

#endif
