/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The variables that OpenPMIx reads: in the agent, and in the ranks. We write
 * the ranks' ourselves, so that a task need not wait for the server to start.
 */
#ifndef PMIX_FAB_HOST_ENVIRONMENT_H
#define PMIX_FAB_HOST_ENVIRONMENT_H

#include "host/server.h"

/* The server's own name, which its clients are given too. */
#define SERVER_NSPACE "pmix-server"

void environment_set_for_server(void);

/* Adds variables as a hook's answer has them. The server listens at `port`. */
void environment_put_for_rank(struct server *server, const struct rank *rank,
			      uint16_t port, struct writer *out);

#endif
