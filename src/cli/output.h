/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing text that came from elsewhere, for a terminal or as JSON. */
#ifndef PMIX_FAB_CLI_OUTPUT_H
#define PMIX_FAB_CLI_OUTPUT_H

#include "util/macros.h"

/* Prints one line to stderr, and returns `status`. */
int complain(int status, const char *format, ...) PRINTF_LIKE(2, 3);

/* One line, with its label in a column. */
void print_row(const char *label, const char *format, ...) PRINTF_LIKE(2, 3);

/* `before` is JSON as it stands; `text` becomes a string, or null. */
void json(const char *before, const char *text);

/* Returns `status`, or a failure if the output could not be written. */
int output_finish(int status);

#endif
