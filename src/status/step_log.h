/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lines of JSON that a step leaves in slurmd's log, if the site wants them.
 * The node that ends last writes them.
 */
#ifndef PMIX_FAB_STATUS_STEP_LOG_H
#define PMIX_FAB_STATUS_STEP_LOG_H

#include "failure/transport_warnings.h"

struct step_log *
step_log_create(const struct view *view, const struct step_end *step_end,
		const struct transport_warnings *transport_warnings) NEVER_NULL;
void step_log_destroy(struct step_log *log);

/* A node is about to end. If it logs, it is answered with CALL_LOG_STEP. */
void step_log_take(struct step_log *log, const struct envelope *done);

#endif
