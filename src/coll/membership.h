/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Who is still in the step: the one record that an agent or a head has of it.
 * Only the head declares a node lost, so all agree on who is at each epoch.
 */
#ifndef PMIX_FAB_COLL_MEMBERSHIP_H
#define PMIX_FAB_COLL_MEMBERSHIP_H

#include <stdbool.h>
#include <stdint.h>

#include "util/mem.h"

/* In place of a node. */
#define MEMBERSHIP_HEAD UINT32_MAX

/* A node can have several. */
enum fate {
	/* It has ended, and all that will come from it has come. */
	FATE_LEFT = 1 << 0,
	/* Its link has ended without a goodbye, and the head may say more. */
	FATE_VANISHED = 1 << 1,
	/* No rank is left there, and collectives go on without it. */
	FATE_LOST = 1 << 2,
	/* It may be running yet, but nothing that it says counts. */
	FATE_BANNED = 1 << 3,
	/* The rest is known to the head alone. Its agent has dialled in. */
	FATE_JOINED = 1 << 4,
	/* Its tasks have ended, or its agent has. */
	FATE_ENDED = 1 << 5,
	/* Slurm will not report the end of its tasks. */
	FATE_UNREPORTED = 1 << 6,
};

typedef void membership_news_f(void *arg, uint32_t node, enum fate fate);

struct membership *membership_create(uint32_t node_count,
				     uint32_t rank_count) NEVER_NULL;
/* Accepts NULL. */
void membership_destroy(struct membership *membership);

/* For good, so nothing may be marked once a subscriber is gone. */
void membership_subscribe(struct membership *membership,
			  membership_news_f *news, void *arg);

/* If that is news, the subscribers hear of it, in their order. */
void membership_mark(struct membership *membership, uint32_t node,
		     enum fate fate);

/* Whether it has any of `fates`. */
bool membership_has(const struct membership *membership, uint32_t node,
		    unsigned fates);

/* How many nodes have any of `fates`. */
uint32_t membership_count(const struct membership *membership, unsigned fates);

/* Whether any node has any fate. */
bool membership_has_changed(const struct membership *membership);

uint32_t membership_node_count(const struct membership *membership);

/* How many nodes are lost. */
uint32_t membership_epoch(const struct membership *membership);

/* In recovery. Marking returns whether that is news. */
bool membership_mark_dead(struct membership *membership, uint32_t rank);
bool membership_is_dead(const struct membership *membership, uint32_t rank);

#endif
