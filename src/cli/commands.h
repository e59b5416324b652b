/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subcommands of pmix-fab. */
#ifndef PMIX_FAB_COMMANDS_H
#define PMIX_FAB_COMMANDS_H

#include "common/util.h"

#define EXIT_USAGE 2

/*
 * Each gets the program's own arguments, with optind at the first one after
 * its name, and returns the exit status.
 */
int info_main(int argc, char **argv);

/* Prints one line to stderr, safe for a terminal, and returns `status`. */
int complain(int status, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
