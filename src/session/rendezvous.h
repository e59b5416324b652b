/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file through which separate sruns of one user form a session. */
#ifndef PMIX_FAB_SESSION_RENDEZVOUS_H
#define PMIX_FAB_SESSION_RENDEZVOUS_H

#include "session/hub_address.h"

struct rendezvous;

/*
 * It waits for a few seconds at most, so call it before the event loop. With
 * `first` set, we are to run the hub, and others wait for rendezvous_offer().
 * Else `text` is the hub's hub address. NULL after logging why.
 */
struct rendezvous *rendezvous_open(const char *path, bool *first,
				   char text[HUB_ADDRESS_BYTES]);

void rendezvous_destroy(struct rendezvous *rendezvous);

/* False after logging why. */
bool rendezvous_offer(struct rendezvous *rendezvous, const char *text);

/* For the hub: remove the file, unless another srun has it open. */
bool rendezvous_try_close(struct rendezvous *rendezvous);

#endif
