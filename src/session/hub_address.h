/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a head reaches a session's hub, as one line of text. It is a secret. */
#ifndef PMIX_FAB_SESSION_HUB_ADDRESS_H
#define PMIX_FAB_SESSION_HUB_ADDRESS_H

#include "link/links.h"

#define HUB_ADDRESS_PREFIX "pmix_fab-session-1 "
#define HUB_ADDRESS_BYTES 512

struct hub_address {
	char host[256];
	uint16_t port;
	uint8_t key[LINK_KEY_BYTES];
};

void hub_address_format(const struct hub_address *hub_address,
			char text[HUB_ADDRESS_BYTES]);
bool hub_address_parse(struct hub_address *hub_address, const char *text);

/* It may ask DNS, so call it before the event loop. False after logging why. */
bool hub_address_resolve(const struct hub_address *hub_address,
			 struct sockaddr_storage *address);

#endif
