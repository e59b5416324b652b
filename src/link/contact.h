/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's contact: how other nodes reach it. Contacts are kept in wire form.
 */
#ifndef PMIX_FAB_LINK_CONTACT_H
#define PMIX_FAB_LINK_CONTACT_H

#include <sys/socket.h>

#include "util/blob.h"

#define CONTACT_BYTES_MAX 8192

enum contact_fabric {
	CONTACT_FABRIC_NONE,
	/* A later contact will tell. */
	CONTACT_FABRIC_OPENING,
	CONTACT_FABRIC_OPEN,
};

struct contact {
	uint32_t node;
	/* From 1. A contact replaces those with a lower one. */
	uint8_t edition;
	/* With the port; AF_UNSPEC for a node that does not listen. */
	struct sockaddr_storage address;
	enum contact_fabric fabric;
	/* With CONTACT_FABRIC_OPEN. */
	const char *provider;
	const void *name;
	size_t name_len;
};

struct blob *contact_encode(const struct contact *contact);

/* The contact's pointers lie within `data`. */
bool contact_decode(struct contact *contact, const void *data, size_t len);

#endif
