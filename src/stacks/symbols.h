/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The function, file and line of an address. The caller frees the text. */
#ifndef PMIX_FAB_STACKS_SYMBOLS_H
#define PMIX_FAB_STACKS_SYMBOLS_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

#include "util/mem.h"

/* Demangled, and without its parameters; or else its library, in brackets. */
char *symbols_find_function(Dwfl *modules, Dwarf_Addr address) NEVER_NULL;

/* Such as "solve.c:12". NULL if it is unknown, or in the system's own code. */
char *symbols_find_line(Dwfl *modules, Dwarf_Addr address);

/* Whether a library or header is one of the distribution's. */
bool symbols_is_of_system(const char *path);

/* Frames are told apart by tabs and newlines, so a name may have none. */
char *symbols_clean(const char *name) NEVER_NULL;

#endif
