/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's card: how other nodes reach it. Cards are kept in wire form. */
#ifndef PMIX_FAB_CARD_H
#define PMIX_FAB_CARD_H

#include <sys/socket.h>

#include "util/blob.h"

#define CARD_BYTES_MAX 8192

enum card_fabric {
	CARD_FABRIC_NONE,
	/* A later card will tell. */
	CARD_FABRIC_OPENING,
	CARD_FABRIC_OPEN,
};

struct card {
	uint32_t node;
	/* From 1. A card replaces those with a lower one. */
	uint8_t edition;
	/* With the port; AF_UNSPEC for a node that does not listen. */
	struct sockaddr_storage address;
	enum card_fabric fabric;
	/* With CARD_FABRIC_OPEN. */
	const char *provider;
	const void *name;
	size_t name_len;
};

struct blob *card_encode(const struct card *card);

/* The card's pointers lie within `data`. */
bool card_decode(struct card *card, const void *data, size_t len);

#endif
