/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "coll/membership.h"

#define FATE_SETS (2 * FATE_UNREPORTED)

struct subscriber {
	membership_news_f *news;
	void *arg;
};

struct membership {
	uint32_t node_count, rank_count, epoch;
	/* By node and by rank; each is NULL until it has something to hold. */
	uint8_t *fates;
	bool *dead;
	uint8_t head_fates;
	/* By their set of fates, of the nodes that have any. */
	uint32_t counts[FATE_SETS];
	struct subscriber *subscribers;
	size_t subscriber_count;
};

struct membership *membership_create(uint32_t node_count, uint32_t rank_count)
{
	struct membership *membership = mem_new(struct membership);

	membership->node_count = node_count;
	membership->rank_count = rank_count;
	return membership;
}

void membership_destroy(struct membership *membership)
{
	if (!membership)
		return;
	free(membership->fates);
	free(membership->dead);
	free(membership->subscribers);
	free(membership);
}

void membership_subscribe(struct membership *membership,
			  membership_news_f *news, void *arg)
{
	membership->subscribers = mem_resize(membership->subscribers,
					     membership->subscriber_count + 1,
					     sizeof(struct subscriber));
	membership->subscribers[membership->subscriber_count++] =
		(struct subscriber){ news, arg };
}

void membership_mark(struct membership *membership, uint32_t node,
		     enum fate fate)
{
	if (membership_has(membership, node, fate))
		return;
	if (node == MEMBERSHIP_HEAD) {
		membership->head_fates |= fate;
	} else if (node < membership->node_count) {
		if (!membership->fates)
			membership->fates =
				mem_alloc(membership->node_count, 1);
		membership->counts[membership->fates[node]] -=
			membership->fates[node] != 0;
		membership->counts[membership->fates[node] |= fate]++;
		membership->epoch += fate == FATE_LOST;
	} else {
		return;
	}
	for (size_t i = 0; i < membership->subscriber_count; i++)
		membership->subscribers[i].news(membership->subscribers[i].arg,
						node, fate);
}

bool membership_has(const struct membership *membership, uint32_t node,
		    unsigned fates)
{
	if (node == MEMBERSHIP_HEAD)
		return membership->head_fates & fates;
	return membership->fates && node < membership->node_count &&
	       membership->fates[node] & fates;
}

uint32_t membership_count(const struct membership *membership, unsigned fates)
{
	uint32_t count = 0;

	for (unsigned set = 1; set < FATE_SETS; set++)
		count += set & fates ? membership->counts[set] : 0;
	return count;
}

bool membership_has_changed(const struct membership *membership)
{
	return membership->fates;
}

uint32_t membership_node_count(const struct membership *membership)
{
	return membership->node_count;
}

uint32_t membership_epoch(const struct membership *membership)
{
	return membership->epoch;
}

bool membership_mark_dead(struct membership *membership, uint32_t rank)
{
	if (membership_is_dead(membership, rank))
		return false;
	if (!membership->dead)
		membership->dead =
			mem_alloc(membership->rank_count, sizeof(bool));
	membership->dead[rank] = true;
	return true;
}

bool membership_is_dead(const struct membership *membership, uint32_t rank)
{
	return membership->dead && membership->dead[rank];
}
