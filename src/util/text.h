/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text from users. Nothing here exits, so the plugin may use it. */
#ifndef PMIX_FAB_UTIL_TEXT_H
#define PMIX_FAB_UTIL_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "util/wire.h"

/* Cuts white space off the end, and returns the first character after any. */
char *text_trim(char *text);

bool text_starts_with(const char *text, const char *prefix);

/* A path of slurm.conf, with %n and %h filled in. The caller ends the text. */
void text_expand_path(struct writer *out, const char *path, const char *node,
		      const char *host);

/*
 * Copy `text` so that a terminal or a log shows it on one line, and obeys
 * nothing in it. What does not fit in `size`, at least 8, is cut with "...".
 */
void text_escape(char *out, size_t size, const char *text);

#endif
