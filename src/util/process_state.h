/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kernel shows of a process. */
#ifndef PMIX_FAB_UTIL_PROCESS_STATE_H
#define PMIX_FAB_UTIL_PROCESS_STATE_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether it is held by a signal, a debugger or the cgroup freezer. */
bool process_is_paused(pid_t pid);
bool process_is_zombie(pid_t pid);

#endif
