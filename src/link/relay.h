/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames that the head passes on between nodes. */
#ifndef PMIX_FAB_LINK_RELAY_H
#define PMIX_FAB_LINK_RELAY_H

#include "link/peer.h"

void relay_forward(struct peer *sender, const struct frame *frame,
		   const uint8_t *header, struct blob *payload);
/* Let some of the senders that `target` has held up try again. */
void relay_resume(struct peer *target);

#endif
