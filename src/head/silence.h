/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Nodes that are off the network, which matters only once they are needed. */
#ifndef PMIX_FAB_HEAD_SILENCE_H
#define PMIX_FAB_HEAD_SILENCE_H

#include "head/head.h"

struct silence *silence_create(struct head *head);

/* It is lost if it leaves what was just sent to it unanswered for `limit`. */
void silence_watch(struct silence *silence, uint32_t node, usec_t limit);

#endif
