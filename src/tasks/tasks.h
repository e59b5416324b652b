/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The local tasks as processes: from their hook to their exit. */
#ifndef PMIX_FAB_TASKS_TASKS_H
#define PMIX_FAB_TASKS_TASKS_H

#include "proto/control.h"
#include "tasks/exits.h"

struct pmi_front;
struct tasks;

struct tasks_ops {
	/* All run, or have ended. `problem` is why a spawned one cannot. */
	void (*started)(void *arg, const char *problem);
	/* As in exits_ops. */
	void (*died)(void *arg, struct rank *rank, struct rank_end end);
	void (*exited)(void *arg, struct rank *rank, struct rank_end end);
	void (*stepd_died)(void *arg);
};

/* `pmi` is NULL if that is turned off; `listener` is for stepds_create(). */
struct tasks *tasks_create(struct node *node, struct pmi_front *pmi,
			   int listener, const struct tasks_ops *ops,
			   void *arg);

/* Once the servers listen. See stepds_serve(). */
void tasks_serve(struct tasks *tasks, const int listeners[AGENT_LISTENERS_MAX]);

/* One has initialised or finalised. */
void tasks_rank_changed(struct tasks *tasks);

struct exits *tasks_exits(const struct tasks *tasks);
struct stepds *tasks_stepds(const struct tasks *tasks);

/*
 * A task's stderr lets text reach the user without the head. slurmstepd waits
 * for it to be closed, so forget it once the head answers or the tasks end.
 */
void tasks_print(struct tasks *tasks, const char *text);
void tasks_forget_stderr(struct tasks *tasks);

/* CONTROL_BUSY, or CONTROL_BYE just before the agent exits. */
void tasks_tell_stepds(struct tasks *tasks, enum control_type news);

#endif
