/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unit tests share: main(), and seeded random numbers. */
#ifndef PMIX_FAB_UNIT_H
#define PMIX_FAB_UNIT_H

#include <check.h>
#include <stdint.h>

/* Each test program defines this, and adds its tests to `tests`. */
void unit_add_tests(TCase *tests);

/* A number below `limit`. Any value of `state` is a good seed. */
uint64_t unit_random(uint64_t *state, uint64_t limit);

#endif
