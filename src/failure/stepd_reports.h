/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a slurmstepd that has no agent reports at the head's port. */
#ifndef PMIX_FAB_FAILURE_STEPD_REPORTS_H
#define PMIX_FAB_FAILURE_STEPD_REPORTS_H

#include "proto/hook.h"
#include "step/head_view.h"

/* Returns whether it is to kill its tasks. */
typedef bool report_f(void *arg, const struct stepd_report *report);

/* A report must bring `token`. */
struct reports *reports_create(const struct view *view, const char *token,
			       report_f *reported, void *arg);
void reports_destroy(struct reports *reports);

#endif
