/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What agents report of ranks that end, in words for the verdict. */
#ifndef PMIX_FAB_HEAD_FAILURE_H
#define PMIX_FAB_HEAD_FAILURE_H

#include "head/needed.h"

/* It is released with free(). */
struct failures *failures_create(struct view *view, struct verdict *verdict,
				 struct needed *needed);

#endif
