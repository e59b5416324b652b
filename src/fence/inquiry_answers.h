/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's answers to the head's inquiry into a collective that has stalled. */
#ifndef PMIX_FAB_FENCE_INQUIRY_ANSWERS_H
#define PMIX_FAB_FENCE_INQUIRY_ANSWERS_H

#include "node/node.h"

/* Serves CALL_INQUIRE and CALL_STAND_IN. */
void inquiry_answers_serve(struct node *node);

#endif
