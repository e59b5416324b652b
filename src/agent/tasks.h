/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The local tasks as processes: from their hook to their exit. */
#ifndef PMIX_FAB_AGENT_TASKS_H
#define PMIX_FAB_AGENT_TASKS_H

#include "common/control.h"
#include "node/node.h"

struct pmi_front;
struct tasks;

/* How a rank ended. */
struct rank_end {
	/* A wait status, or WAIT_STATUS_UNKNOWN. */
	int wait_status;
	/* Somebody had Slurm kill it. */
	bool cancelled;
};

struct tasks_ops {
	/* All run, or have ended. `problem` is why a spawned one cannot. */
	void (*started)(void *arg, const char *problem);
	/* It had initialised, and will never finalise. */
	void (*died)(void *arg, struct rank *rank, struct rank_end end);
	/* Once for each, and after any `died`. */
	void (*exited)(void *arg, struct rank *rank, struct rank_end end);
	void (*stepd_died)(void *arg);
};

/* `pmi` is NULL if that is turned off; `listener` is for stepds_create(). */
struct tasks *tasks_create(struct node *node, struct pmi_front *pmi,
			   int listener, const struct tasks_ops *ops,
			   void *arg);

/* Its connection has closed before it finalised. */
void tasks_rank_lost(struct tasks *tasks, struct rank *rank);

/* From now on, find out how every task ends, not only those that die. */
void tasks_explain_exits(struct tasks *tasks);

/* SIGKILL for those that run, and for those that come later. */
void tasks_kill(struct tasks *tasks);

/*
 * A task's stderr lets a line reach the user without the head. slurmstepd waits
 * for it to be closed, so forget it once the head answers or the tasks end.
 */
void tasks_print(struct tasks *tasks, const char *line);
void tasks_forget_stderr(struct tasks *tasks);

/* CONTROL_BUSY, or CONTROL_BYE just before the agent exits. */
void tasks_tell_stepds(struct tasks *tasks, enum control_type news);

#endif
