/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check/timing.h"

#include <stdlib.h>

#include "util/clock.h"

static int ascending(const void *left, const void *right)
{
	const uint32_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

uint32_t median_of(uint32_t *times, size_t count)
{
	if (!count)
		return 0;
	qsort(times, count, sizeof(*times), ascending);
	return times[(count - 1) / 2];
}

bool stands_out(uint32_t time, uint32_t usual)
{
	return time > (usec_t) 3 * usual + MILLISECONDS(2);
}
