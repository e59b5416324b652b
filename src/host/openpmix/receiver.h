/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading a client's requests. OpenPMIx would make two system calls for each,
 * one for its header and one for the rest.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_RECEIVER_H
#define PMIX_FAB_HOST_OPENPMIX_RECEIVER_H

#include "host/openpmix/private_api.h"
#include "util/mem.h"

struct receiver;

/* Takes over the peer's socket, but leaves its end to OpenPMIx. */
struct receiver *receiver_create(pmix_peer_t *peer) NEVER_NULL;

/* Once that peer has gone. Accepts NULL. */
void receiver_destroy(struct receiver *receiver);

#endif
