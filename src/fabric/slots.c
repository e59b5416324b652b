/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/slots.h"

#include <sys/mman.h>
#include <unistd.h>

#include "util/macros.h"

/* Beside one for each peer. */
#define SPARE_SLOTS 96

static size_t slot_bytes(void)
{
	return roundup(FABRIC_MESSAGE_MAX, (size_t) getpagesize());
}

bool slots_map(struct slots *slots, uint32_t peer_count)
{
	uint32_t count =
		SLOTS_TO_RECEIVE + SPARE_SLOTS +
		MIN(peer_count, SLOTS_MAX - SLOTS_TO_RECEIVE - SPARE_SLOTS);
	void *memory = mmap(NULL, count * slot_bytes(), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	*slots = (struct slots){ memory, count };
	return true;
}

void slots_unmap(struct slots *slots)
{
	if (slots->memory)
		munmap(slots->memory, slots->count * slot_bytes());
	slots->memory = NULL;
}

uint8_t *slots_at(const struct slots *slots, uint32_t slot)
{
	return slots->memory + slot * slot_bytes();
}
