/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a session's jobs share: the list of them, published names, context ids,
 * and collectives among several. One head of the session runs it. It has no I/O
 * or clock: a caller withdraws a call that it no longer waits for.
 */
#ifndef PMIX_FAB_SESSION_HUB_H
#define PMIX_FAB_SESSION_HUB_H

#include "proto/envelope.h"

/* Stands for the job whose head runs the hub. */
#define HUB_LOCAL_PEER UINT32_MAX

struct hub;

/* Take an envelope to the head that `peer` stands for. */
typedef void hub_deliver_f(void *arg, uint32_t peer,
			   const struct envelope *envelope);

struct hub *hub_create(hub_deliver_f *deliver, void *arg);
void hub_destroy(struct hub *hub);

/* Serve it, or pass it to the jobs that it is for. */
void hub_post(struct hub *hub, uint32_t peer, const struct envelope *envelope);

void hub_peer_ended(struct hub *hub, uint32_t peer);

#endif
