/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing a step's report. */
#ifndef PMIX_FAB_STATUS_PRINT_H
#define PMIX_FAB_STATUS_PRINT_H

#include "proto/messages.h"

/* With `every_rank`, ranks in the same state are not folded. */
void report_print(const struct status_report *report, bool every_rank);
void report_print_stacks(const struct status_report *report);
void report_print_json(const struct status_report *report);

/* One line on whether it waits, and for what. The caller frees it. */
char *report_summarise(const struct status_report *report) NEVER_NULL;

#endif
