/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How this node's links are set up: its addresses, port, key and transport. */
#ifndef PMIX_FAB_AGENT_NETWORK_H
#define PMIX_FAB_AGENT_NETWORK_H

#include "fabric/worker.h"
#include "job/step.h"
#include "link/links.h"
#include "proto/head_address.h"

/* Where other nodes reach this one. False if PMIxFabInterface matches none. */
bool network_choose_address(const struct step *step,
			    struct sockaddr_storage *address);

/* NULL if the step has no use for one. `prepare` is that of its plan. */
struct worker *
network_start_worker(const struct step *step,
		     bool (*prepare)(struct fabric_config *config));

/* Opens the listener, if one is needed. False after logging why. */
bool network_configure(struct links_config *config, const struct step *step,
		       const struct head_address *head);

#endif
