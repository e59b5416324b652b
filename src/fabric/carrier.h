/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An endpoint in a child process, with the service of fabric.h. libfabric loads
 * there while the caller goes on, and a provider that crashes or hangs takes
 * only the child with it. Nothing here blocks.
 */
#ifndef PMIX_FAB_FABRIC_CARRIER_H
#define PMIX_FAB_FABRIC_CARRIER_H

#include <event2/event.h>
#include <sys/uio.h>

#include "fabric/types.h"

struct carrier;

/*
 * Called from the event loop, and never from within a function of the object
 * that calls them. They may call any of those, the one that closes it included.
 */
struct carrier_ops {
	/* Its endpoint is open, and receives are posted. */
	void (*opened)(void *arg);
	/*
	 * It could not be opened, or is of no more use. `why` is NULL if
	 * nothing is wrong with that, as on a node without a device.
	 */
	void (*failed)(void *arg, const char *why);
	/* `data` lasts until the callback returns. */
	void (*receive)(void *arg, const void *data, size_t len);
	/* There is room again, after a send returned -EAGAIN. */
	void (*writable)(void *arg);
	/* A message to `peer` was not delivered. */
	void (*peer_failed)(void *arg, fabric_addr_t peer, const char *why);
};

/* Forks, so call it before the process has threads. Never NULL. */
struct carrier *carrier_start(const struct carrier_plan *plan);

/* ops->opened or ops->failed follows. */
void carrier_attach(struct carrier *carrier, struct event_base *base,
		    const struct carrier_ops *ops, void *arg);

/* From any state. The child ends by itself. Accepts NULL. */
void carrier_close(struct carrier *carrier);

/* What slingshot_adopt() takes. A provider that needs it waits for it. */
void carrier_give_service(struct carrier *carrier, const char *variables);

/* Slurm is about to destroy that service, so it must be given up soon. */
void carrier_end_service(struct carrier *carrier);

/* As fabric_describe(), or why it has failed. NULL if there is nothing to say.
 */
const char *carrier_describe(const struct carrier *carrier);

/* These need an open endpoint, and are like their namesakes in fabric.h. */
const void *carrier_name(const struct carrier *carrier, size_t *len);
const char *carrier_provider(const struct carrier *carrier);
bool carrier_is_polled(const struct carrier *carrier);
/* A name that the provider refuses makes each send to it fail later. */
fabric_addr_t carrier_add_peer(struct carrier *carrier, const void *name,
			       size_t len);
/* Copies the message. Returns 0, -EAGAIN or another -errno. */
int carrier_send(struct carrier *carrier, fabric_addr_t handle,
		 const struct iovec *parts, size_t count);
void carrier_set_busy(struct carrier *carrier, bool busy);
void carrier_wake(struct carrier *carrier);

#endif
