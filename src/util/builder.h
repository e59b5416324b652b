/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text that is put together piece by piece, in a writer. */
#ifndef PMIX_FAB_UTIL_BUILDER_H
#define PMIX_FAB_UTIL_BUILDER_H

#include "util/mem.h"
#include "util/wire.h"

void builder_add(struct writer *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* The words with spaces between them. The caller frees it. */
char *builder_join(const char *const *words, size_t count) NEVER_NULL;

/* Takes the text out, and leaves the writer empty. The caller frees it. */
char *builder_finish(struct writer *out) NEVER_NULL;

#endif
