/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A response as this folder sees it. */
#ifndef PMIX_FAB_HOST_OPENPMIX_RESPONSE_PRIVATE_H
#define PMIX_FAB_HOST_OPENPMIX_RESPONSE_PRIVATE_H

#include "host/openpmix/codec.h"

enum response_form {
	RESPONSE_TO_INIT,
	RESPONSE_TO_GET,
	RESPONSE_TO_REFRESH,
};

struct response {
	/* We hold a reference. */
	pmix_peer_t *peer;
	uint32_t tag;
	enum response_form form;
	struct codec codec;
	bool reads_dstore;
	struct writer bytes;
	/* Of the job that it is about. */
	const char *nspace;
};

struct response *response_create(pmix_peer_t *peer, uint32_t tag,
				 enum response_form form);
void response_destroy(struct response *response);

/* Frees it. */
void response_send_as_is(struct response *response);

/* One that is only a status. */
void response_send_status(pmix_peer_t *peer, uint32_t tag,
			  pmix_status_t status);

#endif
