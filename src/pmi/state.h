/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of the PMI server share. Not for its users. */
#ifndef PMIX_FAB_PMI_STATE_H
#define PMIX_FAB_PMI_STATE_H

#include "pmi/fields.h"
#include "pmi/store.h"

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
	bool excused;
	bool in_barrier;
	struct caller barrier_caller;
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
	/* The pairs put here since the last barrier that succeeded. */
	struct writer fresh;
	/* How many of those bytes the open fence carries. */
	size_t fresh_fenced;

	/* Clients in the barrier, and those that it still waits for. */
	uint32_t barrier_entered, barrier_missing;
	bool fencing;

	TAILQ_HEAD(, ticket) tickets;
	uint64_t last_ticket;
};

/* caller.c: answers and tickets. */

struct reply caller_begin(const struct caller *caller, const char *why);
void caller_send(const struct caller *caller, struct reply *reply);

/* Success, with `value` if the kind has one. NULL: it was not found. */
void caller_answer(const struct caller *caller, const char *value);
void caller_refuse(const struct caller *caller, const char *why);

/* A protocol error: refuses, closes the client, and reports. */
void caller_fail(const struct caller *caller, const char *format, ...)
	PRINTF_LIKE(2, 3);

/* Returns a ticket's number, or fails the caller and returns 0. */
uint64_t caller_defer(const struct caller *caller, const char *attribute);

void tickets_answer_attribute(struct pmi_server *server, const char *key,
			      const char *value);
void tickets_drop(struct client *client);

/* barrier.c */

/* Puts a pair for all nodes. Returns false after failing the caller. */
bool barrier_put(const struct caller *caller, const char *key,
		 const char *value);
void barrier_enter(const struct caller *caller);

/* Slurm's extension: a barrier that tells each rank its neighbours' values. */
void barrier_enter_ring(const struct caller *caller, const char *left,
			const char *right);

/* commands.c */

/* Serves one message, whose text it may change. */
void commands_serve(struct client *client, enum pmi_form form, char *text);

/* For input that has no command to answer. */
struct caller commands_stranger(struct client *client, enum pmi_form form);

#endif
