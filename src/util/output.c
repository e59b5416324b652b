/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/output.h"

#include <stdio.h>

#include "util/mem.h"
#include "util/text.h"

#define SHOWN_BYTES 2048

PRINTF_LIKE(2, 0)
static void format_escaped(char shown[SHOWN_BYTES], const char *format,
			   va_list args)
{
	char *text = mem_vprintf(format, args);

	text_escape(shown, SHOWN_BYTES, text);
	free(text);
}

int complain(int status, const char *format, ...)
{
	char shown[SHOWN_BYTES];
	va_list args;

	va_start(args, format);
	format_escaped(shown, format, args);
	va_end(args);
	(void) fprintf(stderr, "pmix-fab: %s\n", shown);
	return status;
}

void print_row(const char *label, const char *format, ...)
{
	char shown[SHOWN_BYTES];
	va_list args;

	va_start(args, format);
	format_escaped(shown, format, args);
	va_end(args);
	printf("%-12s%s\n", label, shown);
}

int output_finish(int status)
{
	if (fflush(stdout) || ferror(stdout))
		return complain(EXIT_FAILURE, "cannot write the output: %m");
	return status;
}
