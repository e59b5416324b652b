/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A rank's requests to the session's store of published names. */
#ifndef PMIX_FAB_NODE_NAMES_H
#define PMIX_FAB_NODE_NAMES_H

#include "node/node.h"

/* One that has had no answer yet. */
struct lookup {
	LIST_ENTRY(lookup) entry;
	uint32_t rank;
	/* The first of its keys. */
	char *key;
	usec_t began_at;
	envelope_handler_f *reply;
	void *arg;
};

/* `call` is CALL_PUBLISH, CALL_LOOKUP or CALL_UNPUBLISH. False if too large. */
bool names_call(struct node *node, struct rank *rank, enum call call,
		struct name_request request, uint32_t timeout,
		envelope_handler_f *reply, void *arg);

/* Drops the names that were to last as long as it did. */
void names_rank_ended(struct node *node, struct rank *rank);

#endif
