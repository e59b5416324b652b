/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define ELLIPSIS "..."

char *text_trim(char *text)
{
	size_t len = strlen(text);

	while (len && isspace((unsigned char) text[len - 1]))
		text[--len] = '\0';
	while (isspace((unsigned char) *text))
		text++;
	return text;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The length of the UTF-8 character at `at`, or 0 for a control or junk. */
static size_t printable_length(const unsigned char *at)
{
	size_t len = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;

	if (*at < 0x80)
		return *at >= ' ' && *at != 0x7f;
	if (*at < 0xc2 || *at > 0xf4)
		return 0;
	/* The C1 controls, and overlong forms, which could hide any. */
	if (((*at == 0xc2 || *at == 0xe0) && at[1] < 0xa0) ||
	    (*at == 0xf0 && at[1] < 0x90))
		return 0;
	/* Surrogates and what is past Unicode, which JSON's readers refuse. */
	if ((*at == 0xed && at[1] >= 0xa0) || (*at == 0xf4 && at[1] >= 0x90))
		return 0;
	for (size_t i = 1; i < len; i++)
		if ((at[i] & 0xc0) != 0x80)
			return 0;
	return len;
}

void text_escape(char *out, size_t size, const char *text)
{
	const unsigned char *at = (const unsigned char *) text;
	size_t used = 0;

	while (*at) {
		size_t len = printable_length(at);
		char piece[sizeof("\\xff")] = "";

		if (len)
			memcpy(piece, at, len);
		else if (*at == '\n' || *at == '\t')
			(void) snprintf(piece, sizeof(piece), "\\%c",
					*at == '\n' ? 'n' : 't');
		else
			(void) snprintf(piece, sizeof(piece), "\\x%02x", *at);
		at += len ? len : 1;

		len = strlen(piece);
		if (used + len + sizeof(ELLIPSIS) > size) {
			memcpy(out + used, ELLIPSIS, sizeof(ELLIPSIS));
			return;
		}
		memcpy(out + used, piece, len);
		used += len;
	}
	out[used] = '\0';
}

void text_expand_path(struct writer *out, const char *path, const char *node,
		      const char *host)
{
	for (; *path; path++) {
		const char *name = NULL;

		if (path[0] == '%' && (path[1] == 'n' || path[1] == 'h'))
			name = *++path == 'n' ? node : host;
		put_raw(out, name ? name : path, name ? strlen(name) : 1);
	}
}
