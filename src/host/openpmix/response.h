/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a client is about to be sent. */
#ifndef PMIX_FAB_HOST_OPENPMIX_RESPONSE_H
#define PMIX_FAB_HOST_OPENPMIX_RESPONSE_H

#include <pmix.h>

#include "util/blob.h"

struct response;

/* What is added next is about another job than the client's. */
void response_speak_of(struct response *response, const char *nspace);

/* `rank` may be the wildcard, and `pairs` NULL. */
void response_add(struct response *response, pmix_rank_t rank,
		  const struct blob *pairs);
/* The same, and takes over `pairs`. */
void response_take(struct response *response, pmix_rank_t rank,
		   struct blob *pairs);

/* Frees it. */
void response_send(struct response *response, pmix_status_t status);

/* For one to an init: whether that client reads the store of dstore.h. */
bool response_reader_shares(const struct response *response);

/* The first number of that client's release of OpenPMIx. */
unsigned response_reader_major(const struct response *response);

#endif
