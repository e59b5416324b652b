/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A queue of slots in shared memory, from one process to another. It has room
 * for all slots, so it is never full. What the other process has written there
 * may be nonsense, which the reader must check for.
 */
#ifndef PMIX_FAB_FABRIC_RING_H
#define PMIX_FAB_FABRIC_RING_H

#include <stdatomic.h>

#include "fabric/slots.h"

#define CACHE_LINE_BYTES 128

struct ring_entry {
	uint32_t slot, len, peer;
	/* The slot holds the peer's name, and no message. */
	uint32_t is_name;
};

/* It starts zeroed. */
struct ring {
	_Alignas(CACHE_LINE_BYTES) atomic_uint written;
	_Alignas(CACHE_LINE_BYTES) atomic_uint read;
	/* The reader may be asleep, and wants to be woken. */
	atomic_uint wants_wake;
	volatile struct ring_entry entries[SLOTS_MAX];
};

static inline uint32_t ring_length(const struct ring *ring)
{
	return ring->written - ring->read;
}

static inline void ring_push(struct ring *ring, struct ring_entry entry)
{
	uint32_t written =
		atomic_load_explicit(&ring->written, memory_order_relaxed);

	ring->entries[written % SLOTS_MAX] = entry;
	ring->written = written + 1;
}

static inline bool ring_pop(struct ring *ring, struct ring_entry *entry)
{
	uint32_t read = atomic_load_explicit(&ring->read, memory_order_relaxed);

	if (read == ring->written)
		return false;
	*entry = ring->entries[read % SLOTS_MAX];
	atomic_store_explicit(&ring->read, read + 1, memory_order_release);
	return true;
}

/* For the reader. False if it must not sleep, as more has come. */
static inline bool ring_prepare_sleep(struct ring *ring)
{
	ring->wants_wake = true;
	return !ring_length(ring);
}

/* For the writer: whether to wake the reader now. It is true only once. */
static inline bool ring_take_wake(struct ring *ring)
{
	return ring_length(ring) && ring->wants_wake &&
	       atomic_exchange(&ring->wants_wake, false);
}

#endif
