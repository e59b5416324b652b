/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What agents report of ranks that end, in words for the decision. */
#ifndef PMIX_FAB_FAILURE_RANK_FAILURES_H
#define PMIX_FAB_FAILURE_RANK_FAILURES_H

#include "failure/early_exits.h"

/* It is released with free(). */
struct failures *failures_create(struct view *view, struct step_end *step_end,
				 struct early_exits *early_exits);

#endif
