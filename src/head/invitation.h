/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a head reaches a session's hub, as one line of text. It is a secret. */
#ifndef PMIX_FAB_HEAD_INVITATION_H
#define PMIX_FAB_HEAD_INVITATION_H

#include "link/links.h"

#define INVITATION_PREFIX "pmix_fab-session-1 "
#define INVITATION_BYTES 512

struct invitation {
	char host[256];
	uint16_t port;
	uint8_t key[LINK_KEY_BYTES];
};

void invitation_format(const struct invitation *invitation,
		       char text[INVITATION_BYTES]);
bool invitation_parse(struct invitation *invitation, const char *text);

/* It may ask DNS, so call it before the event loop. False after logging why. */
bool invitation_resolve(const struct invitation *invitation,
			struct sockaddr_storage *address);

#endif
