/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A set of small numbers, in zeroed bytes. */
#ifndef PMIX_FAB_UTIL_BITS_H
#define PMIX_FAB_UTIL_BITS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

static inline void bits_set(uint8_t *bits, uint32_t number)
{
	bits[number / NBBY] |= (uint8_t) (1U << number % NBBY);
}

static inline void bits_clear(uint8_t *bits, uint32_t number)
{
	bits[number / NBBY] &= (uint8_t) ~(1U << number % NBBY);
}

static inline bool bits_has(const uint8_t *bits, uint32_t number)
{
	return bits[number / NBBY] >> number % NBBY & 1;
}

#endif
