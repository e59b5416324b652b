/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * At a batch job's time limit, Slurm kills srun and the head without warning.
 * So the agent on their host writes the report of time_limit.h for them.
 */
#ifndef PMIX_FAB_STATUS_LIMIT_REPORT_H
#define PMIX_FAB_STATUS_LIMIT_REPORT_H

#include "node/node.h"

struct limit_report *limit_report_create(struct node *node) NEVER_NULL;

/* The node's tasks have ended. Writes it if the limit has ended them. */
void limit_report_finish(const struct limit_report *report);

#endif
