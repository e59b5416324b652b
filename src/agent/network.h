/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How this node's links are set up: its addresses, port, key and transport. */
#ifndef PMIX_FAB_AGENT_NETWORK_H
#define PMIX_FAB_AGENT_NETWORK_H

#include "job/step.h"
#include "link/links.h"
#include "proto/head_address.h"

/* Opens the listener, if one is needed. False after logging why. */
bool network_configure(struct links_config *config, const struct step *step,
		       const struct head_address *head);

#endif
