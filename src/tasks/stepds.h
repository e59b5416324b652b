/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's ties to the slurmstepds of its tasks: nearly always one. */
#ifndef PMIX_FAB_TASKS_STEPDS_H
#define PMIX_FAB_TASKS_STEPDS_H

#include "node/node.h"
#include "proto/control.h"
#include "proto/hook.h"

struct stepds;

struct stepds_ops {
	/* Takes over the descriptors; any may be -1. */
	void (*hook)(void *arg, const struct hook_request *request,
		     int fds[HOOK_FD_COUNT]);
	/* A task has exited, or this answers stepds_ask_exit(). */
	void (*exit_told)(void *arg, const struct control *answer);
	/* The slurmstepd of this rank has no tasks left. */
	void (*rank_over)(void *arg, struct rank *rank);
	void (*died)(void *arg);
};

/* Each slurmstepd gets copies of the listeners, of which some may be -1. */
void stepds_serve(struct stepds *stepds,
		  const int listeners[AGENT_LISTENERS_MAX]);

/* Takes over CONTROL_FD, HOOKS_FD and share_elect()'s listener, or -1. */
struct stepds *stepds_create(struct node *node, int listener,
			     const struct stepds_ops *ops, void *arg);

void stepds_ask_exit(struct stepds *stepds, uint32_t rank);

/* See CONTROL_TAKE_STACKS. */
bool stepds_take_stacks(struct stepds *stepds, int socket);

void stepds_signal(struct stepds *stepds, uint32_t rank, int signal);

void stepds_tell(struct stepds *stepds, enum control_type news);

#endif
