/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An endpoint's message buffers, registered where the provider needs that. */
#ifndef PMIX_FAB_BUFFER_H
#define PMIX_FAB_BUFFER_H

#include "fabric/endpoint.h"

/* FABRIC_MESSAGE_MAX bytes, of which only the pages in use take memory. */
struct buffer {
	/* The provider's, under FI_CONTEXT2. First, as it names the buffer. */
	struct fi_context2 context;
	uint8_t *data;
	struct fid_mr *region;
	void *descriptor;
	bool for_receiving;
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

/* Gives back the memory of the spare buffers, except for one. */
void buffers_trim(struct endpoint *endpoint);

void buffers_deregister(struct endpoint *endpoint);

/* Only once the provider can touch them no more. */
void buffers_destroy(struct endpoint *endpoint);

#endif
