/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Printing text that came from elsewhere on a terminal. */
#ifndef PMIX_FAB_UTIL_OUTPUT_H
#define PMIX_FAB_UTIL_OUTPUT_H

#include "util/macros.h"

/* Prints one line to stderr, and returns `status`. */
int complain(int status, const char *format, ...) PRINTF_LIKE(2, 3);

/* One line, with its label in a column. */
void print_row(const char *label, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns `status`, or a failure if the output could not be written. */
int output_finish(int status);

#endif
