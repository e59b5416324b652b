/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this job's ranks have committed, as far as this node knows it. */
#ifndef PMIX_FAB_HOST_VALUES_H
#define PMIX_FAB_HOST_VALUES_H

#include "job/proc_set.h"
#include "node/node.h"

struct values;

struct values_ops {
	/* The rank's pairs differ from before. */
	void (*changed)(void *arg, uint32_t rank);
	/* No more follow for now. */
	void (*settled)(void *arg);
};

struct values *values_create(const struct node *node,
			     const struct values_ops *ops,
			     void *arg) NEVER_NULL;

/* As this node's ranks see them; and a local rank's, as other nodes do. */
struct blob *values_of(struct values *values, uint32_t rank);
struct blob *values_for_others(struct values *values, uint32_t rank);

void values_commit(struct values *values, uint32_t rank, struct blob *local,
		   struct blob *remote);

/*
 * A task's next program has begun, and its library will use the same keys anew.
 * Drops those that are put once. Returns whether there were any.
 */
bool values_forget_program(struct values *values, uint32_t rank);

/* For other nodes: those of a local rank, or of all that are in `process set`.
 */
void values_put_rank(struct values *values, struct writer *out, uint32_t rank);
void values_put_proc_set(struct values *values, struct writer *out,
			 const struct proc_set *proc_set);

/*
 * For a fence of the whole job: only what all nodes do not have yet. Returns a
 * number for values_note_delivered(), which is for when that has succeeded.
 */
uint32_t values_put_changes(struct values *values, struct writer *out);
void values_note_delivered(struct values *values, uint32_t offer);
/* Whether that left out nothing. */
bool values_are_whole(struct reader in);

/*
 * Any number of those, of any jobs. If they stand for all our ranks, pass the
 * blob that they lie in, as keeping that costs less than copies would.
 */
void values_take(struct values *values, struct reader in, struct blob *whole);
/* Ranks may be kept from reading until this follows. */
void values_settle(struct values *values);

/* The pairs in what values_put_rank() wrote. */
struct reader values_unwrap(struct reader in);

#endif
