/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a task is held by a signal, a debugger or the cgroup freezer. */
#ifndef PMIX_FAB_UTIL_PAUSED_H
#define PMIX_FAB_UTIL_PAUSED_H

#include <stdbool.h>
#include <sys/types.h>

bool process_is_paused(pid_t pid);

#endif
