/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What clients.c shares with dstore.c. */
#ifndef PMIX_FAB_HOST_OPENPMIX_RESPONSE_H
#define PMIX_FAB_HOST_OPENPMIX_RESPONSE_H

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
	struct writer bytes;
};

#endif
