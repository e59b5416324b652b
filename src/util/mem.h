/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Allocation for our own programs, which log the failure and exit when memory
 * runs out: that costs one step, and the plugin reports it. Check sizes that
 * come from outside against a limit first. The plugin must not use these.
 */
#ifndef PMIX_FAB_UTIL_MEM_H
#define PMIX_FAB_UTIL_MEM_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

#include "util/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

#define EXIT_OUT_OF_MEMORY 71

_Noreturn void mem_exhausted(void);
/* What that is to log. The text is borrowed. */
void mem_explain_exhaustion(const char *text);

/* Pass on what another allocator returned, such as event_new(). */
void *mem_check(void *allocated) NEVER_NULL;

/* Zeroed. All results are released with free(). */
void *mem_alloc(size_t count, size_t size) NEVER_NULL;
void *mem_resize(void *old, size_t count, size_t size) NEVER_NULL;
void *mem_copy(const void *data, size_t len) NEVER_NULL;
char *mem_strdup(const char *text) NEVER_NULL;
char *mem_printf(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
char *mem_vprintf(const char *format, va_list args)
	PRINTF_LIKE(1, 0) NEVER_NULL;

#define mem_new(type) ((type *) mem_alloc(1, sizeof(type)))

#endif
