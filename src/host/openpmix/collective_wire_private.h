/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What clients.c needs of collective_wire.c. */
#ifndef PMIX_FAB_HOST_OPENPMIX_COLLECTIVE_WIRE_PRIVATE_H
#define PMIX_FAB_HOST_OPENPMIX_COLLECTIVE_WIRE_PRIVATE_H

#include "host/openpmix/codec.h"

struct collective_request;
struct response;

/* False if `command` is no collective. Else `serve` gets it, if it is sound. */
bool collective_wire_serve(
	pmix_peer_t *peer, uint32_t tag, pmix_cmd_t command, pmix_buffer_t *in,
	void (*serve)(void *arg, const struct collective_request *request,
		      struct response *response),
	void *arg);

#endif
