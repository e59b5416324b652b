/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Macros that C lacks. */
#ifndef PMIX_FAB_UTIL_MACROS_H
#define PMIX_FAB_UTIL_MACROS_H

#include <stddef.h>
#include <sys/param.h>
#include <sys/queue.h>

/* Slurm's headers have it too. */
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#define PRINTF_LIKE(format_index, first_index) \
	__attribute__((format(printf, format_index, first_index)))

/* The body may remove and free `item`, but no other element. */
#define TAILQ_FOREACH_SAFE(item, head, field, next) \
	for ((item) = TAILQ_FIRST(head);            \
	     (item) && ((next) = TAILQ_NEXT(item, field), 1); (item) = (next))

#endif
