/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the head of a failure on a node that has no agent to do it. */
#ifndef PMIX_FAB_PLUGIN_REPORT_H
#define PMIX_FAB_PLUGIN_REPORT_H

#include "job/step.h"

/* Blocks for a bounded time. Returns whether the head took it up. */
bool report_failure(const struct step *step, const char *why);

#endif
