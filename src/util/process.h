/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Processes, by their pidfd. Nothing here exits. */
#ifndef PMIX_FAB_UTIL_PROCESS_H
#define PMIX_FAB_UTIL_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* The C library has these only from version 2.36. */
int process_open(pid_t pid);
int process_signal(int pidfd, int signal);

/* Once it has been reaped. False before Linux 6.15, which added this. */
bool process_wait_status(int pidfd, int *wait_status);

/* Whether a child exits in that time. It is left for the caller to reap. */
bool process_await(pid_t child, int milliseconds);

#endif
