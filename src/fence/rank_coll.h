/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Collectives as ranks see them: among ranks, of this job and others, with a
 * deadline and an explanation when they stall.
 *
 * A collective is open from its first local member's arrival, and is entered
 * once the last has come. One that fails counts as never begun, on every node.
 */
#ifndef PMIX_FAB_FENCE_RANK_COLL_H
#define PMIX_FAB_FENCE_RANK_COLL_H

#include "fence/stall.h"

struct rank_coll;

struct rank_coll_result {
	enum status status;
	/* With STATUS_OK, all nodes' bytes. Take a reference to keep them. */
	struct blob *data;
	/* For a group that was constructed: unique in the session. */
	uint32_t context;
};

struct rank_coll_ops {
	/* Ends the collective. Once, and perhaps from within rank_coll_enter().
	 */
	void (*done)(void *arg, const struct rank_coll_result *result);
	/* Whether a local member has arrived, until it is entered. */
	bool (*has_arrived)(void *arg, uint32_t rank);
};

/* Takes over `process set`. `timeout` is in seconds, or 0 for the step's. */
struct rank_coll *rank_coll_open(struct rank_colls *rank_colls,
				 struct proc_set *proc_set, uint32_t timeout,
				 const struct rank_coll_ops *ops, void *arg);

/* Borrows `data`, which may be NULL. */
void rank_coll_enter(struct rank_coll *rank_coll, struct blob *data);

/* This node can never enter it, so have it cancelled on all. */
void rank_coll_give_up(struct rank_coll *rank_coll);
/* End it on this node alone, as all others are known to do. */
void rank_coll_fail(struct rank_coll *rank_coll, enum status status);
/* End one that was never entered, without a callback. */
void rank_coll_drop(struct rank_coll *rank_coll);
/* Whether entered or not, there is to be no callback. */
void rank_coll_disown(struct rank_coll *rank_coll);

const struct proc_set *rank_coll_proc_set(const struct rank_coll *rank_coll);

const struct rank_coll_state *rank_coll_state(struct rank_coll *rank_coll);

/* The rest is for the agent. */

struct rank_colls *rank_colls_create(struct node *node);
/* Makes no callback. */
void rank_colls_destroy(struct rank_colls *rank_colls);

/* Those that are open: after `last`, or for NULL the first. NULL at the end. */
struct rank_coll *rank_colls_next(const struct rank_colls *rank_colls,
				  const struct rank_coll *last);
struct rank_coll *rank_colls_find(const struct rank_colls *rank_colls,
				  const struct coll_id *id);

/* These two also hold for one that is not open here. */
bool rank_colls_have_entered(const struct rank_colls *rank_colls,
			     const struct coll_id *id);
void rank_colls_cancel(struct rank_colls *rank_colls, const struct coll_id *id,
		       enum status status);

/* Enter it for members that have died, if it is the next. May take `process
 * set`. */
void rank_colls_stand_in(struct rank_colls *rank_colls,
			 struct proc_set *proc_set, uint32_t generation);

/* Open links to the nodes that collectives of the whole job will need. */
void rank_colls_prepare(struct rank_colls *rank_colls);

/* Returns 0, or -errno as colls_receive() does. */
int rank_colls_receive(struct rank_colls *rank_colls, uint32_t peer,
		       struct blob *message);

/* That job has ended for some time. */
void rank_colls_forget_job(struct rank_colls *rank_colls, const char *nspace);

/*
 * Once the ranks have ended, and until it returns true: whether other nodes can
 * do without this one.
 */
bool rank_colls_wind_up(struct rank_colls *rank_colls);

/* Of the collectives, and of the links that carried them. */
void rank_colls_get_stats(const struct rank_colls *rank_colls,
			  struct msg_stats *stats);

#endif
