/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a node reaches its step's head, as it travels in Slurm's launch message.
 * Nothing here allocates, so the plugin may use it.
 */
#ifndef PMIX_FAB_PROTO_HEAD_ADDRESS_H
#define PMIX_FAB_PROTO_HEAD_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

/* Builds work together if they have the same. See doc/developer/wire.md. */
#define WIRE_FORMAT "wire3"

#define HEAD_KEY_DIGITS 64
#define HEAD_TOKEN_DIGITS 32
#define HEAD_WORD_BYTES 64
#define HEAD_ADDRESS_BYTES 256

struct head_address {
	/* Every build starts with these four, by which it reports a mismatch.
	 */
	char wire_format[HEAD_WORD_BYTES], build[HEAD_WORD_BYTES];
	uint16_t port;
	char report_token[HEAD_TOKEN_DIGITS + 1];

	uint32_t universe_size;
	char key[HEAD_KEY_DIGITS + 1];
};

/* With our own wire format and build. */
void head_address_format(const struct head_address *head,
			 char text[HEAD_ADDRESS_BYTES]);

/* For another wire format, it reads only the first four fields. */
bool head_address_parse(struct head_address *head, const char *text);

bool head_address_is_compatible(const struct head_address *head);

#endif
