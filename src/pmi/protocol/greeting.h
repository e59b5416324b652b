/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a client says first, before anyone knows which server is to answer it.
 * Clients write each message at once, and then wait.
 */
#ifndef PMIX_FAB_PMI_PROTOCOL_GREETING_H
#define PMIX_FAB_PMI_PROTOCOL_GREETING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GREETING_BYTES_MAX 512
#define GREETING_NO_ID UINT32_MAX

struct greeting {
	/*
	 * If not NULL: write this, drop `len` bytes, and look again once more
	 * has come. Else the bytes are for the server.
	 */
	const char *answer;
	size_t len;
	/* The client's PMI_ID, or GREETING_NO_ID. */
	uint32_t id;
	bool is_pmi2;
};

struct greeting greeting_read(const char *text);

#endif
