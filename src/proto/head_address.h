/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a node reaches its step's head, as it travels in Slurm's launch message.
 * Nothing here allocates, so the plugin may use it.
 */
#ifndef PMIX_FAB_PROTO_HEAD_ADDRESS_H
#define PMIX_FAB_PROTO_HEAD_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

#define HEAD_KEY_DIGITS 64
#define HEAD_TOKEN_DIGITS 32
#define HEAD_ADDRESS_BYTES 128

struct head_address {
	uint16_t port, report_port;
	uint32_t universe_size;
	char report_token[HEAD_TOKEN_DIGITS + 1];
	char key[HEAD_KEY_DIGITS + 1];
};

void head_address_format(const struct head_address *head,
			 char text[HEAD_ADDRESS_BYTES]);
bool head_address_parse(struct head_address *head, const char *text);

#endif
