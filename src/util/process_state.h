/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kernel shows of a process. */
#ifndef PMIX_FAB_UTIL_PROCESS_STATE_H
#define PMIX_FAB_UTIL_PROCESS_STATE_H

#include <stdbool.h>
#include <sys/types.h>

/* As ps shows it, or 0. */
char process_state_letter(pid_t pid);

/* Whether it is held by a signal, a debugger or the cgroup freezer. */
bool process_is_paused(pid_t pid);
bool process_is_zombie(pid_t pid);

/* Whether it neither catches, ignores nor blocks that signal. False if unknown.
 */
bool process_dies_of(pid_t pid, int signal);

/* A variable that it was started with, for the caller to free; or NULL. */
char *process_variable(pid_t pid, const char *name);
bool process_has_variable(pid_t pid, const char *name);

/* As elf_imports(), for its executable and each library that it has loaded. */
bool process_imports(pid_t pid, const char *library, const char *symbol);

#endif
