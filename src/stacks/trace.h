/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stack of another process's main thread. */
#ifndef PMIX_FAB_STACKS_TRACE_H
#define PMIX_FAB_STACKS_TRACE_H

#include <sys/types.h>

#include "util/mem.h"

/*
 * A line for each frame, the outermost first; or why there is none, and what
 * /proc tells. The process stops only while its frames are counted, and goes on
 * even if we are killed.
 */
char *trace_process(pid_t pid) NEVER_NULL;

#endif
