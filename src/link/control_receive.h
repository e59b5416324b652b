/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What follows from the messages of control.h. */
#ifndef PMIX_FAB_LINK_CONTROL_RECEIVE_H
#define PMIX_FAB_LINK_CONTROL_RECEIVE_H

#include "link/peer.h"

/* Returns false for a message that no sound peer sends. */
bool control_receive(struct peer *peer, uint8_t type, struct blob *message);

#endif
