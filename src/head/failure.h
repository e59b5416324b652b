/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What follows from a failure that an agent reports. */
#ifndef PMIX_FAB_HEAD_FAILURE_H
#define PMIX_FAB_HEAD_FAILURE_H

#include "head/head.h"

/* Handles MESSAGE_FAILURE; false if it is malformed. */
bool failure_take(struct head *head, uint32_t node, struct reader *in);

#endif
