/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The links' own messages between a node and the head, as they are sent. They
 * travel in the normal lane, so an end trails all that was relayed.
 */
#ifndef PMIX_FAB_LINK_CONTROL_H
#define PMIX_FAB_LINK_CONTROL_H

#include "link/peer.h"

enum link_control {
	/* To the head. */
	CONTROL_CONTACT = LINK_TYPE_LIMIT,
	CONTROL_WATCH,
	/* From the head. */
	CONTROL_NEWS,
	/* Either way. */
	CONTROL_GOODBYE,
};

enum news_item {
	NEWS_CONTACT,
	NEWS_END,
	NEWS_RESEND,
};

void control_init(struct mesh *mesh);
void control_send_contact(struct mesh *mesh);
/* Ask the head to keep us posted on the peer, at once or with the next. */
void control_watch(struct peer *peer, bool at_once);
void control_ask(struct mesh *mesh);
void control_tell_resend(struct peer *sender, uint32_t target);
void control_send_news(struct peer *peer);
void control_send_goodbye(struct peer *peer);

#endif
