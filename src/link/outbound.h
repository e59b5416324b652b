/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The choice of way, and frames going out. */
#ifndef PMIX_FAB_LINK_OUTBOUND_H
#define PMIX_FAB_LINK_OUTBOUND_H

#include "link/peer.h"

enum link_way outbound_way(const struct peer *peer);
/* Send all that is due and can be sent. */
void outbound_pump(struct peer *peer);
void outbound_hello(struct peer *peer, struct conn *conn);
void outbound_pong(struct peer *peer, const struct frame *ping);

#endif
