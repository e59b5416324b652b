/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One libfabric RDM endpoint, as a service for bounded messages. It promises
 * neither delivery, order nor the sender's identity: the links see to those.
 */
#ifndef PMIX_FAB_FABRIC_H
#define PMIX_FAB_FABRIC_H

#include <event2/event.h>
#include <stdbool.h>
#include <sys/uio.h>

#include "fabric/types.h"

struct fabric;
/*
 * Called from the event loop, and never from within a fabric_ function. They
 * may call any of those, fabric_close() included.
 */
struct fabric_ops {
	/* The endpoint is open, and receives are posted. */
	void (*opened)(void *arg);
	/* It could not be opened, or is of no more use. */
	void (*failed)(void *arg, const char *why);
	/* `data` lasts until the callback returns. */
	void (*receive)(void *arg, const void *data, size_t len);
	/* There is room again, after fabric_send() returned -EAGAIN. */
	void (*writable)(void *arg);
	/* A message to `peer` was not delivered. */
	void (*peer_failed)(void *arg, fabric_addr_t peer, const char *why);
};

/* Just before the process exits: remove the shared memory that it writes to. */
void fabric_remove_shared_files(void);

/*
 * Returns at once: libfabric is loaded and opened on a side thread. Install
 * signal handlers first, as that thread puts back the ones that it found.
 */
struct fabric *fabric_open(struct event_base *base,
			   const struct fabric_config *config,
			   const struct fabric_ops *ops, void *arg);

/* From any state, and in bounded time. Accepts NULL. */
void fabric_close(struct fabric *fabric);

/* These and all below need an open endpoint. */
const void *fabric_name(const struct fabric *fabric, size_t *len);
const char *fabric_provider(const struct fabric *fabric);

/* `name` is what fabric_name() gave the peer. Returns 0 or -errno. */
int fabric_add_peer(struct fabric *fabric, const void *name, size_t len,
		    fabric_addr_t *handle);

/*
 * Copies and sends one message. Returns 0, -EAGAIN or another -errno. A peer
 * that takes nothing cannot use up the room that other peers need.
 */
int fabric_send(struct fabric *fabric, fabric_addr_t handle,
		const struct iovec *parts, size_t count);

/* While busy, a provider without a wait descriptor is polled quickly. */
void fabric_set_busy(struct fabric *fabric, bool busy);

#endif
