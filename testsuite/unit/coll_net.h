/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Many nodes' collectives in one process. Each node has ordered channels from
 * every other node, from its ranks and from the head, and a seed picks the
 * channel that moves next. Every result is checked as it comes.
 */
#ifndef PMIX_FAB_COLL_NET_H
#define PMIX_FAB_COLL_NET_H

#include "coll/colls.h"
#include "coll/tree_shape.h"
#include "util/map.h"

/* One node's part in one round. */
struct turn {
	struct round *round;
	uint32_t node;
	bool is_member, entered, completed;
	enum coll_status status;
};

/* One collective. */
struct round {
	STAILQ_ENTRY(round) link;
	struct net *net;
	struct coll_id id;
	uint32_t *nodes;
	uint32_t node_count;
	bool mediated;
	/* A node's bytes are none, or from size_min to size_max. */
	size_t size_min, size_max;
	uint64_t seed;

	/* By node number. */
	struct turn *turns;
	unsigned int mediations;
	/* The first that a survivor got. */
	struct blob *result;
	/* What a node that has left had kept. */
	struct blob *handed_result;
};

struct node {
	struct net *net;
	uint32_t number;
	struct membership *members;
	/* NULL once it has left. */
	struct colls *colls;
	/* The head has declared it lost; it may not know yet. */
	bool lost, silent;
	/* With net->metered: its memory, with what its links would hold. */
	long long bytes, peak_bytes;
};

struct net {
	uint64_t random;
	uint32_t node_count;
	struct node *nodes;
	size_t message_count;
	bool metered;

	/* Private. */
	STAILQ_HEAD(, round) rounds;
	struct map channels;
	struct channel **busy;
	size_t busy_count, busy_capacity;
	struct node *payer;
	long long allocated;
};

/* Narrow trees and tiny chunks, so that small tests reach every path. */
extern const struct tree_shape_tuning net_small_tuning;

struct net *net_create(uint32_t node_count,
		       const struct tree_shape_tuning *tuning, uint64_t seed);
/* One whose nodes may be lost. */
struct net *net_create_recovering(uint32_t node_count, uint64_t seed);
void net_destroy(struct net *net);

/*
 * The next round under `name`, which also picks the members: all nodes for 0,
 * else some. It has no data until the caller sets its sizes.
 */
struct round *net_round(struct net *net, uint8_t name);

/* These queue an event for each node concerned. */
void net_enter(struct round *round, uint32_t node);
void net_enter_all(struct round *round);
void net_cancel(struct round *round);
void net_lose(struct net *net, uint32_t node);

/* It stops, and what it has sent but is yet to arrive never does. */
void net_silence(struct net *net, uint32_t node);

/* At once. The others hear of it behind what it sent, and behind its loss. */
void net_leave(struct net *net, uint32_t node);

/* Handles up to `limit` events, and returns how many it did. */
size_t net_run(struct net *net, size_t limit);
void net_settle(struct net *net);

/* Asserts that each member that was not lost has completed with `status`. */
void net_expect(const struct round *round, enum coll_status status);

/* What this process has allocated. */
long long net_allocated_bytes(void);

#endif
