/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The key=value fields of a request or an answer, in either protocol. */
#ifndef PMIX_FAB_PMI_PROTOCOL_FIELDS_H
#define PMIX_FAB_PMI_PROTOCOL_FIELDS_H

#include "pmi/protocol/framer.h"
#include "pmi/protocol/types.h"

struct fields {
	/* The first names the command. They point into the message's text. */
	struct pmi_pair *pairs;
	size_t count;
};

/*
 * Cuts `text` up in place. Returns NULL, or why it is malformed. Either way the
 * caller frees fields->pairs.
 */
const char *fields_parse(struct fields *fields, enum pmi_form form, char *text);

/* NULL if it is missing. */
const char *fields_get(const struct fields *fields, const char *key);

struct reply {
	bool is_pmi2;
	struct writer text;
};

struct reply reply_begin(bool is_pmi2, const char *command);
void reply_add(struct reply *reply, const char *key, const char *value);
void reply_add_number(struct reply *reply, const char *key, long long number);

/* The code, and if `why` is not NULL, the reason for the failure. */
void reply_add_outcome(struct reply *reply, const char *why);

/* Whether a client could read `value` back. */
bool reply_can_carry(bool is_pmi2, const char *value);

/* Makes reply->text ready to write. The caller frees its data. */
void reply_end(struct reply *reply);

#endif
