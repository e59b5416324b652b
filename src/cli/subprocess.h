/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running another program for its output. */
#ifndef PMIX_FAB_CLI_SUBPROCESS_H
#define PMIX_FAB_CLI_SUBPROCESS_H

#include <stdbool.h>

/*
 * Returns whether it exited with 0 within a few seconds. `output`, which is to
 * be freed, is then its stdout, and otherwise one line that says why not.
 */
bool capture(const char *const argv[], char *const env[], char **output);

/* Its stdout in any case. `problem` is that line or NULL. Free both. */
char *capture_output(const char *const argv[], char *const env[],
		     char **problem);

#endif
