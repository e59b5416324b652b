/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Opening and closing an endpoint on a side thread, which the event loop can
 * abandon. exit() gives abandoned threads a moment to finish, since it runs
 * libfabric's destructors; _exit() waits for nothing.
 */
#ifndef PMIX_FAB_ASIDE_H
#define PMIX_FAB_ASIDE_H

#include "fabric/endpoint.h"
#include "util/clock.h"

/* A healthy close takes up to 20 ms. */
#define CLOSE_PATIENCE MILLISECONDS(100)

struct opening;

/* Copies `config`. Returns NULL and sets errno if no thread can start. */
struct opening *opening_start(const struct fabric_config *config);

/* Becomes readable when the outcome is known. */
int opening_fd(const struct opening *opening);

/* Once it is known: the endpoint, or NULL and `why`, to be freed. */
struct endpoint *opening_take(struct opening *opening, char **why);

/* At any time. An endpoint that was not taken is closed. Accepts NULL. */
void opening_release(struct opening *opening);

/* Waits for the close no longer than `patience`. Accepts NULL. */
void endpoint_close_aside(struct endpoint *endpoint, usec_t patience);

#endif
