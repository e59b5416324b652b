/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers to requests, and the tickets of those that must wait. */
#ifndef PMIX_FAB_PMI_PROTOCOL_CALLER_H
#define PMIX_FAB_PMI_PROTOCOL_CALLER_H

#include "pmi/protocol/state.h"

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

/* Both return whether the ticket was still open. */
bool tickets_answer(struct pmi_server *server, uint64_t ticket,
		    const char *value);
bool tickets_refuse(struct pmi_server *server, uint64_t ticket,
		    const char *why);

/* Nothing more is read from it or written to it, and its tickets lapse. */
void pmi_client_close(struct client *client);

#endif
