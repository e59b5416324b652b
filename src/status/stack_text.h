/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One stack, as msg_stacks has it: what is worth showing of it, and how. */
#ifndef PMIX_FAB_STATUS_STACK_TEXT_H
#define PMIX_FAB_STATUS_STACK_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "util/mem.h"

/* How it starts if it only says why there is none. That is never shortened. */
#define STACK_MISSING "(no stack: "

/*
 * Its frames, each with a newline after it: from the program's own first to the
 * first call of MPI or PMIx, within which ranks that poll all differ.
 */
char *stack_text_trim(const char *stack) NEVER_NULL;

/* These take such frames. */
bool stack_text_has_lines(const char *frames);
bool stack_text_waits_for_peer(const char *frames);
bool stack_text_is_idle(const char *frames);

/* The first `len` bytes as one line. The least telling frames make way. */
char *stack_text_format(const char *text, size_t len, size_t width) NEVER_NULL;

#endif
