/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/send_window.h"

#include <errno.h>
#include <string.h>

/*
 * Every peer may have one send in flight. Further ones, up to its window, come
 * from a share that leaves most of the provider's queue to those first ones.
 */
#define PEER_WINDOW 16
#define SHARED_SENDS 48

struct send_window {
	const struct slots *slots;
	/* A stack, so that few slots are ever touched and registered. */
	uint16_t unused[SLOTS_MAX];
	uint32_t unused_count, shared_count;
	/* By slot: its peer plus one, or 0. */
	uint32_t owners[SLOTS_MAX];
	/* By peer. */
	uint8_t *in_flight;
	size_t peer_count;
};

struct send_window *send_window_create(const struct slots *slots)
{
	struct send_window *window = mem_new(struct send_window);

	window->slots = slots;
	for (uint32_t slot = slots->count; slot > SLOTS_TO_RECEIVE; slot--)
		window->unused[window->unused_count++] = (uint16_t) (slot - 1);
	return window;
}

void send_window_destroy(struct send_window *window)
{
	if (window)
		free(window->in_flight);
	free(window);
}

static bool has_room(struct send_window *window, fabric_addr_t peer)
{
	if (peer >= window->peer_count)
		window->in_flight = mem_resize(window->in_flight, peer + 1, 1);
	while (peer >= window->peer_count)
		window->in_flight[window->peer_count++] = 0;
	return window->unused_count && window->in_flight[peer] < PEER_WINDOW &&
	       (!window->in_flight[peer] ||
		window->shared_count < SHARED_SENDS);
}

int send_window_fill(struct send_window *window, fabric_addr_t peer,
		     const struct iovec *parts, size_t count, uint32_t *len)
{
	size_t room = FABRIC_MESSAGE_MAX;
	uint8_t *next;
	uint16_t slot;

	for (size_t i = 0; i < count; room -= parts[i++].iov_len)
		if (parts[i].iov_len > room)
			return -EMSGSIZE;
	if (!has_room(window, peer))
		return -EAGAIN;

	slot = window->unused[--window->unused_count];
	window->owners[slot] = (uint32_t) peer + 1;
	window->shared_count += window->in_flight[peer]++ > 0;
	next = slots_at(window->slots, slot);
	for (size_t i = 0; i < count; i++)
		if (parts[i].iov_len)
			next = mempcpy(next, parts[i].iov_base,
				       parts[i].iov_len);
	*len = (uint32_t) (FABRIC_MESSAGE_MAX - room);
	return slot;
}

bool send_window_release(struct send_window *window, uint32_t slot)
{
	if (slot >= SLOTS_MAX || !window->owners[slot])
		return false;
	window->shared_count -=
		--window->in_flight[window->owners[slot] - 1] > 0;
	window->owners[slot] = 0;
	window->unused[window->unused_count++] = (uint16_t) slot;
	return true;
}
