/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define LINE_MAX_BYTES 4000

static log_sink_f *log_sink;
static bool log_debugging;

void log_configure(log_sink_f *sink, bool debug)
{
	log_sink = sink;
	log_debugging = debug;
}

bool log_debug_enabled(void)
{
	return log_debugging;
}

void log_line(enum log_level level, const char *format, ...)
{
	char line[LINE_MAX_BYTES];
	int saved_errno = errno;
	va_list args;

	va_start(args, format);
	(void) vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	if (log_sink)
		log_sink(level, line);
	else
		(void) fprintf(stderr, "pmix_fab: %s\n", line);
	errno = saved_errno;
}
