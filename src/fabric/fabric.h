/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One libfabric RDM endpoint, as a service for bounded messages. It promises
 * neither delivery, order nor the sender's identity: the links see to those.
 * It runs the provider in the caller's process; worker.h is the safe way.
 */
#ifndef PMIX_FAB_FABRIC_H
#define PMIX_FAB_FABRIC_H

#include <event2/event.h>
#include <stdbool.h>

#include "fabric/slots.h"

struct fabric;

/* Called from the event loop. They may call any function here. */
struct fabric_ops {
	/* The endpoint is of no more use. */
	void (*failed)(void *arg, const char *why);
	/* The slot is the caller's until fabric_repost(). */
	void (*received)(void *arg, uint32_t slot, size_t len);
	/* The slot is free again. `why` is NULL unless the send failed. */
	void (*sent)(void *arg, uint32_t slot, fabric_addr_t peer,
		     const char *why);
};

/*
 * Loads libfabric and opens the endpoint, which blocks. Returns NULL and sets
 * `why`, to be freed, if it cannot.
 */
struct fabric *fabric_open(struct event_base *base,
			   const struct fabric_config *config,
			   const struct slots *slots,
			   const struct fabric_ops *ops, void *arg, char **why);

/* efa spins in here until the device has finished its sends. Accepts NULL. */
void fabric_close(struct fabric *fabric);

const void *fabric_name(const struct fabric *fabric, size_t *len);
const char *fabric_provider(const struct fabric *fabric);
/* The provider has no wait descriptor. */
bool fabric_is_polled(const struct fabric *fabric);
/* The library, the provider and the domain. To be freed. */
char *fabric_describe(const struct fabric *fabric);

/* `name` is what fabric_name() gave the peer. Returns 0 or -errno. */
int fabric_add_peer(struct fabric *fabric, const void *name, size_t len,
		    fabric_addr_t *handle);

/* Sends the message in a slot, now or when the provider has room for it. */
void fabric_send(struct fabric *fabric, fabric_addr_t handle, uint32_t slot,
		 uint32_t len);

void fabric_repost(struct fabric *fabric, uint32_t slot);

/* While busy, a provider without a wait descriptor is polled quickly. */
void fabric_set_busy(struct fabric *fabric, bool busy);

/* A message is on its way, so poll as if one had just come. */
void fabric_wake(struct fabric *fabric);

#endif
