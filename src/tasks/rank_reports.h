/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the head hears of this node's ranks, so that it can decide. */
#ifndef PMIX_FAB_TASKS_RANK_REPORTS_H
#define PMIX_FAB_TASKS_RANK_REPORTS_H

#include "tasks/exits.h"

struct rank_reports;

struct rank_reports *rank_reports_create(struct node *node);

/* A rank's state may have changed. */
void rank_reports_update(struct rank_reports *rank_reports);

/* `rank` may be NULL. */
void rank_reports_failure(struct rank_reports *rank_reports,
			  enum failure_kind kind, const struct rank *rank,
			  int code, unsigned flags, const char *text);

void rank_reports_exit(struct rank_reports *rank_reports,
		       const struct rank *rank, struct rank_end end);

/* Send what is being held back. */
void rank_reports_flush(struct rank_reports *rank_reports);

#endif
