/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Envelopes between two of our programs, over a socket pair. */
#ifndef PMIX_FAB_RPC_PIPE_H
#define PMIX_FAB_RPC_PIPE_H

#include <event2/event.h>

#include "proto/envelope.h"

struct pipe;

/* Takes over `fd`. After `closed`, what is posted is dropped. */
struct pipe *pipe_create(struct event_base *base, int fd,
			 envelope_handler_f *receive,
			 void (*closed)(void *arg, int error), void *arg);
/* Accepts NULL. Not from within a callback. */
void pipe_destroy(struct pipe *pipe);

void pipe_post(struct pipe *pipe, const struct envelope *envelope);

#endif
