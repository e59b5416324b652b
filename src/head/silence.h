/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Nodes that are off the network, which matters only once they are needed. */
#ifndef PMIX_FAB_HEAD_SILENCE_H
#define PMIX_FAB_HEAD_SILENCE_H

#include "head/verdict.h"

struct silence *silence_create(struct view *view, struct verdict *verdict);
void silence_destroy(struct silence *silence);

/* It is lost if it leaves what was just sent to it unanswered for `limit`. */
void silence_watch(struct silence *silence, uint32_t node, usec_t limit);

#endif
