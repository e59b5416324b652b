/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opening and closing an RDM endpoint, both of which can block. */
#ifndef PMIX_FAB_ENDPOINT_H
#define PMIX_FAB_ENDPOINT_H

#include "fabric/handles.h"

/* Returns NULL and sets `why`, to be freed, if it cannot be opened. */
struct endpoint *endpoint_open(const struct fabric_config *config,
			       const struct slots *slots, char **why);

/* Accepts NULL. efa spins in here until the device has finished its sends. */
void endpoint_close(struct endpoint *endpoint);

/* Whether it is safe to sleep until wait_fd is readable. */
bool endpoint_may_wait(struct endpoint *endpoint);

/* Adds a peer's name to the address vector. Returns 0 or -errno. */
int endpoint_insert(struct endpoint *endpoint, const void *name, size_t len,
		    fi_addr_t *address);

/* A name of this endpoint's format as text, to be freed. */
char *endpoint_describe(const struct endpoint *endpoint, const void *name,
			size_t len);

#endif
