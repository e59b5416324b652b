/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The processes of a node's tasks, and what each is to its rank. */
#ifndef PMIX_FAB_STACKS_DESCENDANTS_H
#define PMIX_FAB_STACKS_DESCENDANTS_H

#include <sys/types.h>

#include "proto/messages.h"

#define DESCENDANTS_MAX 4096

struct descendant {
	pid_t pid, parent;
	/* Local. */
	uint32_t rank;
	/* It stands for the rank: its program, or what a script waits for. */
	bool is_principal;
	/* It descends from our slurmstepd. */
	bool is_of_step;
};

/* The principal ones come first. Returns how many there are, fitting or not. */
uint32_t descendants_find(struct descendant found[DESCENDANTS_MAX],
			  const struct stack_targets *targets, pid_t stepd);

/* Those of the calling process. */
void descendants_kill_children(void);

#endif
