/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lines of JSON that a step leaves in slurmd's log, if the site wants them.
 * The node that ends last writes them.
 */
#ifndef PMIX_FAB_STATUS_STEP_LOG_H
#define PMIX_FAB_STATUS_STEP_LOG_H

#include "failure/transport_warnings.h"

/* It starts zeroed. */
struct step_log {
	struct msg_stats totals;
	/* The first that a node has named. */
	char provider[64];
	uint32_t failed_count;
};

/* A node is about to end. Answers it with CALL_LOG_STEP. */
void step_log_take(struct step_log *log, const struct view *view,
		   const struct step_end *step_end,
		   const struct transport_warnings *transport_warnings,
		   const struct envelope *done);

#endif
