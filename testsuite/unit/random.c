/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Apart from main(), so that the simulator can link it too. */
#include "unit.h"

uint64_t unit_random(uint64_t *state, uint64_t limit)
{
	/* SplitMix64 */
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
	return (value ^ (value >> 31)) % limit;
}
