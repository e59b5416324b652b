/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeping other users of the node out of the step's PMIx server. */
#ifndef PMIX_FAB_HOST_OPENPMIX_GUARD_H
#define PMIX_FAB_HOST_OPENPMIX_GUARD_H

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Until this is called, every accept() in the process is guarded. `refused` is
 * called on `base` for a connection that was turned away, with its owner or,
 * if the kernel did not name one, a negative errno.
 */
void guard_narrow(uint16_t port, struct event_base *base,
		  void (*refused)(int64_t owner));

int guard_listener(void);

/* The kernel vouches for a client, so its own way of proof need not be ours. */
void guard_take_any_credential(void);

/* Whether that connection came through the guard. Ask once for each. */
bool guard_has_vetted(int fd);

/* For a child that serves no rank, but whose libraries accept connections. */
void guard_lift(void);

#endif
