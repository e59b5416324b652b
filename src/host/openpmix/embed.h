/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OpenPMIx's server as a part of our event loop. Left to itself, it would run
 * on a thread of its own, listen on a port, and believe the uid that a client
 * claims. Here it has no port, and gets only the connections that we have
 * checked.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_EMBED_H
#define PMIX_FAB_HOST_OPENPMIX_EMBED_H

#include <event2/event.h>
#include <pmix_server.h>

/*
 * PMIx_server_init(), after which all its work and upcalls happen on `base`. No
 * blocking PMIx function may be called from then on. Returns NULL, or why not.
 */
const char *embed_start(struct event_base *base, pmix_server_module_t *module,
			pmix_info_t *infos, size_t count);

/* Takes over the socket of a client or a tool. */
void embed_take_connection(int fd);

/* The kernel vouches for a client, so its own way of proof need not be ours. */
void embed_take_any_credential(void);

#endif
