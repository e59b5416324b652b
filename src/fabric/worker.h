/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An endpoint in a child process, with the service of fabric.h. libfabric loads
 * there while the caller goes on, and a provider that crashes or hangs takes
 * only the child with it. Nothing here blocks.
 */
#ifndef PMIX_FAB_FABRIC_WORKER_H
#define PMIX_FAB_FABRIC_WORKER_H

#include <event2/event.h>
#include <sys/uio.h>

#include "fabric/types.h"

struct worker;

/*
 * Called from the event loop, and never from within a function of the object
 * that calls them. They may call any of those, the one that closes it included.
 */
struct worker_ops {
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
struct worker *worker_start(const struct worker_plan *plan);

/* ops->opened or ops->failed follows. */
void worker_attach(struct worker *worker, struct event_base *base,
		   const struct worker_ops *ops, void *arg);

/* From any state. The child ends by itself. Accepts NULL. */
void worker_close(struct worker *worker);

/* What slingshot_adopt() takes. A provider that needs it waits for it. */
void worker_give_service(struct worker *worker, const char *variables);

/* Slurm is about to destroy that service, so it must be given up soon. */
void worker_end_service(struct worker *worker);

/* As fabric_describe(), or why it has failed. NULL if there is nothing to say.
 */
const char *worker_describe(const struct worker *worker);

/* These need an open endpoint, and are like their namesakes in fabric.h. */
const void *worker_name(const struct worker *worker, size_t *len);
const char *worker_provider(const struct worker *worker);
bool worker_is_polled(const struct worker *worker);
/* A name that the provider refuses makes each send to it fail later. */
fabric_addr_t worker_add_peer(struct worker *worker, const void *name,
			      size_t len);
/* Copies the message. Returns 0, -EAGAIN or another -errno. */
int worker_send(struct worker *worker, fabric_addr_t handle,
		const struct iovec *parts, size_t count);
void worker_set_busy(struct worker *worker, bool busy);
void worker_wake(struct worker *worker);

#endif
