/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Giving up root. */
#ifndef PMIX_FAB_UTIL_IDENTITY_H
#define PMIX_FAB_UTIL_IDENTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NOBODY 65534

/* Become a user for good, out of that user's reach. False after logging why. */
bool identity_assume(uint32_t uid, uint32_t gid, const uint32_t *groups,
		     size_t group_count);

#endif
