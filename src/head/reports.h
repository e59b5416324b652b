/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port at which a slurmstepd reports that its agent has failed. */
#ifndef PMIX_FAB_HEAD_REPORTS_H
#define PMIX_FAB_HEAD_REPORTS_H

#include "head/view.h"

/* Returns whether it is to kill its tasks. */
typedef bool report_f(void *arg, uint32_t node, const char *why);

/* Takes over `listener`. A report must bring `token`. */
struct reports *reports_create(const struct view *view, int listener,
			       const char *token, report_f *reported,
			       void *arg);
void reports_destroy(struct reports *reports);

#endif
