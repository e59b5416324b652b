/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/hub_address.h"

#include <netdb.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/descriptor.h"
#include "util/log.h"
#include "util/text.h"

void hub_address_format(const struct hub_address *hub_address,
			char text[HUB_ADDRESS_BYTES])
{
	char key[2 * LINK_KEY_BYTES + 1];

	sodium_bin2hex(key, sizeof(key), hub_address->key,
		       sizeof(hub_address->key));
	(void) snprintf(text, HUB_ADDRESS_BYTES, HUB_ADDRESS_PREFIX "%s %u %s",
			hub_address->host, hub_address->port, key);
}

bool hub_address_parse(struct hub_address *hub_address, const char *text)
{
	unsigned long port;
	size_t len;
	char *key;

	if (!text_starts_with(text, HUB_ADDRESS_PREFIX))
		return false;
	text += strlen(HUB_ADDRESS_PREFIX);
	if (!(len = strcspn(text, " ")) || len >= sizeof(hub_address->host))
		return false;
	memcpy(hub_address->host, text, len);
	hub_address->host[len] = '\0';

	port = strtoul(text + len, &key, 10);
	hub_address->port = (uint16_t) port;
	return port && port <= UINT16_MAX &&
	       !sodium_hex2bin(hub_address->key, sizeof(hub_address->key), key,
			       strlen(key), " \r\n", &len, NULL) &&
	       len == sizeof(hub_address->key);
}

bool hub_address_resolve(const struct hub_address *hub_address,
			 struct sockaddr_storage *address)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	char own_name[sizeof(hub_address->host)] = "";
	bool here = !gethostname(own_name, sizeof(own_name) - 1) &&
		    !strcmp(own_name, hub_address->host);
	int error = getaddrinfo(here ? "127.0.0.1" : hub_address->host, NULL,
				&hints, &found);

	if (error) {
		log_error(
			"cannot find %s, where the session's first srun runs: %s",
			hub_address->host, gai_strerror(error));
		return false;
	}
	memcpy(address, found->ai_addr, found->ai_addrlen);
	address_set_port(address, hub_address->port);
	freeaddrinfo(found);
	return true;
}
