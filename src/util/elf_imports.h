/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a program takes from a library. Nothing here exits. */
#ifndef PMIX_FAB_UTIL_ELF_IMPORTS_H
#define PMIX_FAB_UTIL_ELF_IMPORTS_H

#include <stdbool.h>

/*
 * Whether that 64-bit ELF file needs a library whose name starts with
 * `library`, and leaves `symbol` undefined. False for any other file.
 */
bool elf_imports(const char *path, const char *library, const char *symbol);

#endif
