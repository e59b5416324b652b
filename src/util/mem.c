/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/mem.h"

#include <stdio.h>
#include <string.h>

void *mem_alloc(size_t count, size_t size)
{
	return mem_check(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *old, size_t count, size_t size)
{
	return mem_check(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *mem_copy(const void *data, size_t len)
{
	void *copy = mem_resize(NULL, len, 1);

	if (len)
		memcpy(copy, data, len);
	return copy;
}

char *mem_strdup(const char *text)
{
	return mem_check(strdup(text));
}

char *mem_vprintf(const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		mem_exhausted();
	return text;
}

char *mem_printf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	return text;
}
