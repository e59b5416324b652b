/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which send slots are in use, and for whom. A peer that takes nothing cannot
 * use up the room that other peers need.
 */
#ifndef PMIX_FAB_FABRIC_SEND_WINDOW_H
#define PMIX_FAB_FABRIC_SEND_WINDOW_H

#include <sys/uio.h>

#include "fabric/slots.h"
#include "util/mem.h"

struct send_window;

struct send_window *send_window_create(const struct slots *slots) NEVER_NULL;
void send_window_destroy(struct send_window *window);

/* Copies a message into a free slot. Returns that, -EAGAIN or -EMSGSIZE. */
int send_window_fill(struct send_window *window, fabric_addr_t peer,
		     const struct iovec *parts, size_t count, uint32_t *len);

/* False if that was not in use. */
bool send_window_release(struct send_window *window, uint32_t slot);

#endif
