/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PMI requests that are answered later: names, spawn and node attributes. */
#ifndef PMIX_FAB_PMI_REQUESTS_H
#define PMIX_FAB_PMI_REQUESTS_H

#include "job/spawn_plan.h"
#include "node/node.h"
#include "pmi/protocol/pmi_server.h"

/* The `arg` of the server's callbacks starts with this. */
struct pmi_context {
	struct node *node;
	/* NULL until a job has formed. */
	struct pmi_server *server;
};

/* Sets the callbacks for those requests. */
void pmi_requests_install(struct pmi_ops *ops);

/* Give a spawned job the pairs that its parent put for it. */
void pmi_requests_preset(struct pmi_server *server,
			 const struct spawn_plan *plan);

/* A status in words, for a PMI client. */
const char *pmi_requests_reason(enum status status);

#endif
