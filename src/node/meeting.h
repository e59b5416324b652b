/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Collectives as ranks see them: among ranks, of this job and others, with a
 * deadline and an explanation when they stall.
 *
 * A meeting is open from its first local member's arrival, and is entered once
 * the last has come. One that fails counts as never begun, on every node.
 */
#ifndef PMIX_FAB_NODE_MEETING_H
#define PMIX_FAB_NODE_MEETING_H

#include "node/stall.h"

struct meeting;

struct meeting_result {
	enum status status;
	/* With STATUS_OK, all nodes' bytes. Take a reference to keep them. */
	struct blob *data;
	/* For a group that was constructed: unique in the session. */
	uint32_t context;
};

struct meeting_ops {
	/* Ends the meeting. Once, and perhaps from within meeting_enter(). */
	void (*done)(void *arg, const struct meeting_result *result);
	/* Whether a local member has arrived, until it is entered. */
	bool (*has_arrived)(void *arg, uint32_t rank);
};

/* Takes over `party`. `timeout` is in seconds, or 0 for the step's. */
struct meeting *meeting_open(struct meetings *meetings, struct party *party,
			     uint32_t timeout, const struct meeting_ops *ops,
			     void *arg);

/* Borrows `data`, which may be NULL. */
void meeting_enter(struct meeting *meeting, struct blob *data);

/* This node can never enter it, so have it cancelled on all. */
void meeting_give_up(struct meeting *meeting);
/* End it on this node alone, as all others are known to do. */
void meeting_fail(struct meeting *meeting, enum status status);
/* End one that was never entered, without a callback. */
void meeting_drop(struct meeting *meeting);
/* Whether entered or not, there is to be no callback. */
void meeting_disown(struct meeting *meeting);

const struct party *meeting_party(const struct meeting *meeting);

const struct meeting_state *meeting_state(struct meeting *meeting);

/* The rest is for the agent. */

struct meetings *meetings_create(struct node *node);
/* Makes no callback. */
void meetings_destroy(struct meetings *meetings);

/* Those that are open: after `last`, or for NULL the first. NULL at the end. */
struct meeting *meetings_next(const struct meetings *meetings,
			      const struct meeting *last);
struct meeting *meetings_find(const struct meetings *meetings,
			      const struct coll_id *id);

/* These two also hold for one that is not open here. */
bool meetings_have_entered(const struct meetings *meetings,
			   const struct coll_id *id);
void meetings_cancel(struct meetings *meetings, const struct coll_id *id,
		     enum status status);

/* Enter it for members that have died, if it is the next. May take `party`. */
void meetings_stand_in(struct meetings *meetings, struct party *party,
		       uint32_t generation);

/* Open links to the nodes that collectives of the whole job will need. */
void meetings_prepare(struct meetings *meetings);

/* Returns 0, or -errno as colls_receive() does. */
int meetings_receive(struct meetings *meetings, uint32_t peer,
		     struct blob *message);

/* That job has ended for some time. */
void meetings_forget_job(struct meetings *meetings, const char *nspace);

/*
 * Once the ranks have ended, and until it returns true: whether other nodes can
 * do without this one.
 */
bool meetings_wind_up(struct meetings *meetings);

/* Of the collectives, and of the links that carried them. */
void meetings_get_stats(const struct meetings *meetings,
			struct msg_stats *stats);

#endif
