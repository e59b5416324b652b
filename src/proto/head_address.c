/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/head_address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "conf/build.h"

void head_address_format(const struct head_address *head,
			 char text[HEAD_ADDRESS_BYTES])
{
	(void) snprintf(text, HEAD_ADDRESS_BYTES, "%s,%s,%u,%s,%u,%s",
			WIRE_FORMAT, BUILD_NAME, head->port, head->report_token,
			head->universe_size, head->key);
}

static bool take_number(const char **text, unsigned long most,
			unsigned long *number)
{
	char *end;

	*number = strtoul(*text, &end, 10);
	if (end == *text || *end != ',' || *number > most)
		return false;
	*text = end + 1;
	return true;
}

static bool take_digits(const char **text, size_t count, char after, char *out)
{
	if (strspn(*text, "0123456789abcdef") != count ||
	    (*text)[count] != after)
		return false;
	memcpy(out, *text, count);
	out[count] = '\0';
	*text += count + 1;
	return true;
}

static bool take_word(const char **text, char word[HEAD_WORD_BYTES])
{
	size_t len = strcspn(*text, ",");

	if (len >= HEAD_WORD_BYTES || !(*text)[len])
		return false;
	memcpy(word, *text, len);
	word[len] = '\0';
	*text += len + 1;
	return true;
}

bool head_address_parse(struct head_address *head, const char *text)
{
	unsigned long port, universe_size;

	*head = (struct head_address){ 0 };
	if (!text || !take_word(&text, head->wire_format) ||
	    !take_word(&text, head->build) ||
	    !take_number(&text, UINT16_MAX, &port) ||
	    !take_digits(&text, HEAD_TOKEN_DIGITS, ',', head->report_token))
		return false;
	head->port = (uint16_t) port;
	if (!head_address_is_compatible(head))
		return true;
	if (!take_number(&text, UINT32_MAX, &universe_size))
		return false;
	head->universe_size = (uint32_t) universe_size;
	return take_digits(&text, HEAD_KEY_DIGITS, '\0', head->key);
}

bool head_address_is_compatible(const struct head_address *head)
{
	return !strcmp(head->wire_format, WIRE_FORMAT);
}
