/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The summary that SLURM_PMIX_FAB_STATS asks for. */
#ifndef PMIX_FAB_HEAD_STATS_H
#define PMIX_FAB_HEAD_STATS_H

#include "head/head.h"

struct stats *stats_create(uint32_t node_count);

/* A node's figures are due from when it is done until they come, or it ends. */
void stats_set_due(struct stats *stats, uint32_t node, bool is_due);
bool stats_are_due(const struct stats *stats);

/* Handles MESSAGE_STATS; false if it is malformed. */
bool stats_take(struct stats *stats, uint32_t node, struct reader *in);

void stats_print(const struct stats *stats, const struct head *head);

#endif
