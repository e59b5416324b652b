/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/invitation.h"

#include <netdb.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/descriptor.h"
#include "util/log.h"
#include "util/text.h"

void invitation_format(const struct invitation *invitation,
		       char text[INVITATION_BYTES])
{
	char key[2 * LINK_KEY_BYTES + 1];

	sodium_bin2hex(key, sizeof(key), invitation->key,
		       sizeof(invitation->key));
	(void) snprintf(text, INVITATION_BYTES, INVITATION_PREFIX "%s %u %s",
			invitation->host, invitation->port, key);
}

bool invitation_parse(struct invitation *invitation, const char *text)
{
	unsigned long port;
	size_t len;
	char *key;

	if (!text_starts_with(text, INVITATION_PREFIX))
		return false;
	text += strlen(INVITATION_PREFIX);
	if (!(len = strcspn(text, " ")) || len >= sizeof(invitation->host))
		return false;
	memcpy(invitation->host, text, len);
	invitation->host[len] = '\0';

	port = strtoul(text + len, &key, 10);
	invitation->port = (uint16_t) port;
	return port && port <= UINT16_MAX &&
	       !sodium_hex2bin(invitation->key, sizeof(invitation->key), key,
			       strlen(key), " \r\n", &len, NULL) &&
	       len == sizeof(invitation->key);
}

bool invitation_resolve(const struct invitation *invitation,
			struct sockaddr_storage *address)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	char own_name[sizeof(invitation->host)] = "";
	bool here = !gethostname(own_name, sizeof(own_name) - 1) &&
		    !strcmp(own_name, invitation->host);
	int error = getaddrinfo(here ? "127.0.0.1" : invitation->host, NULL,
				&hints, &found);

	if (error) {
		log_error(
			"cannot find %s, where the session's first srun runs: %s",
			invitation->host, gai_strerror(error));
		return false;
	}
	memcpy(address, found->ai_addr, found->ai_addrlen);
	address_set_port(address, invitation->port);
	freeaddrinfo(found);
	return true;
}
