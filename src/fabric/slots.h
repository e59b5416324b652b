/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The memory that messages are sent from and received into. A worker's parent
 * and child both map it, and name a message by its slot. Only the pages in use
 * cost memory.
 */
#ifndef PMIX_FAB_FABRIC_SLOTS_H
#define PMIX_FAB_FABRIC_SLOTS_H

#include <stddef.h>

#include "fabric/types.h"

/* Providers hold back what arrives while none is posted. */
#define SLOTS_TO_RECEIVE 16
#define SLOTS_MAX 1024

/* The first SLOTS_TO_RECEIVE are for that, and the rest for sending. */
struct slots {
	uint8_t *memory;
	uint32_t count;
};

/* For an endpoint with so many peers. False with errno. */
bool slots_map(struct slots *slots, uint32_t peer_count);
void slots_unmap(struct slots *slots);

/* FABRIC_MESSAGE_MAX bytes, in pages of their own. */
uint8_t *slots_at(const struct slots *slots, uint32_t slot);

#endif
