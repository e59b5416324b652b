/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Other processes, by the calls of Linux 4.18. Nothing here exits. */
#ifndef PMIX_FAB_UTIL_PROCESS_H
#define PMIX_FAB_UTIL_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* As kill(), but a pid of 0 or less means nobody. False if it was not sent. */
bool process_signal(pid_t pid, int signal);

/*
 * Whether a child exits in that time. It is left for the caller to reap. This
 * sleeps, so an event loop uses child.h.
 */
bool process_await(pid_t child, int milliseconds);

/*
 * Only a parent learns how a process ended, except from Linux 6.15 on. These
 * ask such a kernel: the first while the process runs, the second once it has
 * been reaped. From 5.3 on, the descriptor turns readable at the exit.
 * Elsewhere they give -1 and false, and nothing else needs them.
 */
int process_status_open(pid_t pid);
bool process_status_read(int fd, int *wait_status);

#endif
