/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The log of the agent, the head and the command. It is for whoever debugs a
 * node; what the user must see goes up to the head, which says it once.
 */
#ifndef PMIX_FAB_UTIL_LOG_H
#define PMIX_FAB_UTIL_LOG_H

#include <stdbool.h>

#include "util/macros.h"

enum log_level {
	LOG_LINE_ERROR,
	/* What an admin should find later, such as why a step was ended. */
	LOG_LINE_NOTE,
	LOG_LINE_DEBUG
};

/* Gets one line without its newline. It may be called from any thread. */
typedef void log_sink_f(enum log_level level, const char *line);

/* Call before any thread starts. A NULL sink, the default, is stderr. */
void log_configure(log_sink_f *sink, bool debug);

bool log_debug_enabled(void);

void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_line(LOG_LINE_ERROR, __VA_ARGS__)
#define log_note(...) log_line(LOG_LINE_NOTE, __VA_ARGS__)
#define log_debug(...)                                         \
	do {                                                   \
		if (log_debug_enabled())                       \
			log_line(LOG_LINE_DEBUG, __VA_ARGS__); \
	} while (0)

#endif
