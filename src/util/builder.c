/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/builder.h"

#include <string.h>

void builder_add(struct writer *out, const char *format, ...)
{
	va_list args;
	char *piece;

	va_start(args, format);
	piece = mem_vprintf(format, args);
	va_end(args);
	put_raw(out, piece, strlen(piece));
	free(piece);
}

char *builder_finish(struct writer *out)
{
	char *text;

	put_u8(out, '\0');
	text = mem_check(out->failed ? NULL : out->data);
	*out = (struct writer){ 0 };
	return text;
}

char *builder_join(const char *const *words, size_t count)
{
	struct writer out = { 0 };

	for (size_t i = 0; i < count; i++)
		builder_add(&out, "%s%s", i ? " " : "", words[i]);
	return builder_finish(&out);
}
