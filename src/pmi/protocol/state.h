/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PMI server's clients and stores, for its own parts alone. */
#ifndef PMIX_FAB_PMI_PROTOCOL_STATE_H
#define PMIX_FAB_PMI_PROTOCOL_STATE_H

#include "pmi/protocol/fields.h"
#include "pmi/protocol/framer.h"
#include "pmi/protocol/store.h"

#define THREAD_ID_MAX 32

/* What the answer to a request holds. */
enum answer_kind {
	ANSWER_PLAIN,
	ANSWER_VALUE,
	ANSWER_PORT,
	ANSWER_JOB,
	ANSWER_RING,
};

struct client;

/* All that it takes to answer a request, at once or later. */
struct caller {
	struct client *client;
	bool is_pmi2;
	const char *reply_name;
	/* PMI-2 clients match answers to their threads by it. May be empty. */
	char thread_id[THREAD_ID_MAX + 1];
	enum answer_kind kind;
};

/* A request that waits for its answer. */
struct ticket {
	TAILQ_ENTRY(ticket) link;
	uint64_t number;
	struct caller caller;
	/* The node attribute that it waits for, or NULL. */
	char *attribute;
};

/* One rank of this node. */
struct client {
	struct pmi_server *server;
	uint32_t local, rank, app_number;
	struct framer framer;
	bool initialised;
	/* Nothing more is read from it or written to it. */
	bool closed;
	uint32_t ticket_count;
};

struct pmi_server {
	struct pmi_ops ops;
	void *arg;
	char *job_name, *parent_name;
	uint32_t size, universe_size;
	struct client *clients;
	uint32_t client_count;

	struct store values, attributes;
	/* Whether those hold what we say about the job. */
	bool described;
	struct barrier *barrier;

	TAILQ_HEAD(, ticket) tickets;
	uint64_t last_ticket;
};

#endif
