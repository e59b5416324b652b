/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An endpoint's slots as the provider sees them. */
#ifndef PMIX_FAB_BUFFER_H
#define PMIX_FAB_BUFFER_H

#include "fabric/handles.h"

/* What the provider is given as the context of a send or receive. */
struct operation {
	/* The provider's own, under FI_CONTEXT2. */
	struct fi_context2 context;
	/* NULL once the operation has failed. */
	struct buffer *buffer;
	SLIST_ENTRY(operation) failed;
};

/* What the provider needs to know of a slot. */
struct buffer {
	/* NULL until it is first used. */
	struct operation *operation;
	struct fid_mr *region;
	void *descriptor;
	uint32_t slot;
	/* Of the message in a send buffer. */
	uint32_t len;
	fabric_addr_t peer;
	/* Why the provider would not take it, or 0. */
	int error;
	/* While it waits to be posted or sent. */
	STAILQ_ENTRY(buffer) entry;
};

static inline bool buffer_is_for_receiving(const struct buffer *buffer)
{
	return buffer->slot < SLOTS_TO_RECEIVE;
}

/* Those that return an int return 0 or a negative libfabric error. */

/* Makes them all, and leaves those for receiving unposted. */
int buffers_create(struct endpoint *endpoint);

/* Posts the unposted receives. Any that do not fit yet stay unposted. */
int buffers_post(struct endpoint *endpoint);

/* Registers its memory, the first time and where the provider needs that. */
int buffer_prepare(struct endpoint *endpoint, struct buffer *buffer);

/* The buffer of a completion's context, or NULL if it is to be ignored. */
struct buffer *buffer_of(void *context);

/*
 * After an error, a provider may report the same operation again: 1.17's efa
 * does for each packet. So the buffer goes on under a new context, and the
 * old one is not freed before the endpoint.
 */
void buffer_note_failure(struct endpoint *endpoint, struct buffer *buffer);

void buffers_deregister(struct endpoint *endpoint);

/* Only once the provider can touch them no more. */
void buffers_destroy(struct endpoint *endpoint);

#endif
