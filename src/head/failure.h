/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What agents report of ranks that end, in words for the verdict. */
#ifndef PMIX_FAB_HEAD_FAILURE_H
#define PMIX_FAB_HEAD_FAILURE_H

#include "head/head.h"

/* They handle MESSAGE_FAILURE and MESSAGE_EXITS; false if malformed. */
bool failure_take(struct head *head, uint32_t node, struct reader *in);
bool failure_take_exits(struct head *head, struct reader *in);

#endif
