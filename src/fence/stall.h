/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Collectives that take long. No node knows whom a collective waits for, so it
 * tells the head, which asks every node in it and says the answer once. The
 * same inquiry cancels the collective, so that all nodes give up the same one.
 */
#ifndef PMIX_FAB_FENCE_STALL_H
#define PMIX_FAB_FENCE_STALL_H

#include "coll/colls.h"
#include "node/node.h"
#include "util/map.h"

/* What a collective shows of itself. */
struct rank_coll_state {
	struct proc_set proc_set;
	/* The id that it has, or would get if it were entered now. */
	struct coll_id id;
	bool entered;
	/* On the job's clock. */
	usec_t opened_at;
	/* In seconds; and whether the caller has chosen that. */
	uint32_t timeout;
	bool timeout_is_callers;
	/* NULL if this node only stands in for members that have gone. */
	bool (*has_arrived)(void *arg, uint32_t rank);
	void *arg;
};

/* Of one collective. Starts zeroed. */
struct stall {
	usec_t reported_at, probed_at, lone_check_at;
	bool told_slow, noticed;
	/* What it fails with once the head has cancelled it. */
	enum status failure;
};

/* A collective is first checked after this long. */
#define STALL_AFTER MILLISECONDS(300)

struct stalls *stalls_create(struct node *node, struct colls *colls);
void stalls_destroy(struct stalls *stalls);

/* Call it at each tick from then on. True once the collective is to fail here.
 */
bool stall_check(struct stalls *stalls, struct stall *stall,
		 const struct rank_coll_state *rank_coll);

/* Have the head explain the wait and, for the graver reasons, cancel it. */
void stall_report(struct stalls *stalls, struct stall *stall,
		  const struct rank_coll_state *rank_coll,
		  enum stall_reason reason);

/* The head has cancelled one of that name, and must hear anew if it is slow. */
void stalls_forget(struct stalls *stalls,
		   const uint8_t name[PROC_SET_NAME_BYTES]);

enum status stall_status(enum stall_reason reason);

/* Whether a local rank is still to come. `collective` is NULL if none has. */
bool stall_awaits(const struct node *node, const struct proc_set *proc_set,
		  const struct rank_coll_state *rank_coll, uint32_t rank);

#endif
