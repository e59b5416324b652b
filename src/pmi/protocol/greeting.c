/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/protocol/greeting.h"

#include <stdlib.h>
#include <string.h>

#include "util/text.h"

static uint32_t number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);
	const char *digits = found ? found + strlen(key) : "";
	char *end;
	unsigned long number = strtoul(digits, &end, 10);

	return end != digits && number < GREETING_NO_ID ? (uint32_t) number :
							  GREETING_NO_ID;
}

struct greeting greeting_read(const char *text)
{
	const char *newline = strchr(text, '\n');

	/* A PMI-2 client names itself only in its second message. */
	if (newline && text_starts_with(text, "cmd=init pmi_version=2 "))
		return (struct greeting){
			.answer =
				"cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n",
			.len = (size_t) (newline + 1 - text),
			.id = GREETING_NO_ID,
		};
	return (struct greeting){
		.id = number_after(text, newline ? " pmiid=" : ";srcid="),
		.is_pmi2 = !newline,
	};
}
