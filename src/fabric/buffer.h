/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An endpoint's message buffers, registered where the provider needs that. */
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

/* FABRIC_MESSAGE_MAX bytes, of which only the pages in use take memory. */
struct buffer {
	struct operation *operation;
	uint8_t *data;
	struct fid_mr *region;
	void *descriptor;
	bool for_receiving, has_failed;
	/* Where the message in a send buffer is going. */
	fabric_addr_t peer;
	LIST_ENTRY(buffer) all;
	SLIST_ENTRY(buffer) unused;
};

/* Those that return an int return 0 or a negative libfabric error. */

int buffers_create_receives(struct endpoint *endpoint);

/* Posts the unposted receives. Any that do not fit yet stay unposted. */
int buffers_post(struct endpoint *endpoint);

/* A send buffer. */
int buffer_take(struct endpoint *endpoint, struct buffer **buffer);

/* Makes a send buffer spare again, and a receive buffer unposted. */
void buffer_release(struct endpoint *endpoint, struct buffer *buffer);

/* The buffer of a completion's context, or NULL if it is to be ignored. */
struct buffer *buffer_of(void *context);

/*
 * After an error, a provider may report the same operation again: 1.17's efa
 * does for each packet. So the buffer goes on under a new context, and neither
 * it nor the old one is freed before the endpoint.
 */
void buffer_note_failure(struct endpoint *endpoint, struct buffer *buffer);

/* Gives back the memory of the spare buffers, but keeps one. */
void buffers_trim(struct endpoint *endpoint);

void buffers_deregister(struct endpoint *endpoint);

/* Only once the provider can touch them no more. */
void buffers_destroy(struct endpoint *endpoint);

#endif
