/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the local tasks and their ranks' programs end, and making them. */
#ifndef PMIX_FAB_TASKS_EXITS_H
#define PMIX_FAB_TASKS_EXITS_H

#include "tasks/stepds.h"

struct exits;

struct rank_end {
	/* A wait status, or WAIT_STATUS_UNKNOWN. */
	int wait_status;
	/* EXIT_SIGNALLED and EXIT_WRAPPED. */
	unsigned flags;
};

struct exits_ops {
	/* A task has exited, and how is not yet known. */
	void (*gone)(void *arg, struct rank *rank);
	/* A program had initialised, and will never finalise. */
	void (*died)(void *arg, struct rank *rank, struct rank_end end);
	/* Once for each task, and after the `died` that its exit caused. */
	void (*exited)(void *arg, struct rank *rank, struct rank_end end);
};

struct exits *exits_create(struct node *node, struct stepds *stepds,
			   const struct exits_ops *ops, void *arg);

/* The task has reported. */
void exits_watch(struct exits *exits, struct rank *rank);

/* From slurmstepd: an answer; and that the task is over in any case. */
void exits_take_answer(struct exits *exits, const struct control *answer);
void exits_task_over(struct exits *exits, struct rank *rank);

/* A program takes up a rank; and it has gone without finalising. */
void exits_program_joining(struct exits *exits, struct rank *rank, pid_t pid);
void exits_program_lost(struct exits *exits, struct rank *rank);

/* For the tasks that run with their children, and for those that come later. */
void exits_signal(struct exits *exits, int signal);

/* The same with SIGTERM, unless Slurm has sent that. */
void exits_terminate_if_spared(struct exits *exits);

/*
 * Where Slurm ends all of a node's tasks, it reports the first one's signal. If
 * that task would die of SIGTERM anyway, end it with none above `cause`.
 */
void exits_match_signal(struct exits *exits, int cause);

/* Its program or, if it has none, its task. */
void exits_signal_rank(struct exits *exits, const struct rank *rank,
		       int signal);

#endif
