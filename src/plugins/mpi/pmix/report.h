/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the head of a failure on a node that has no agent to do it. */
#ifndef PMIX_FAB_PLUGIN_REPORT_H
#define PMIX_FAB_PLUGIN_REPORT_H

#include "job/step.h"

enum report_answer {
	REPORT_UNHEARD,
	REPORT_TAKEN,
	/* The step goes on without this node. */
	REPORT_KILL_TASKS,
};

/* Blocks for a bounded time. See stepd_report for `is_needed`. */
enum report_answer report_failure(const struct step *step, const char *why,
				  bool is_needed);

#endif
