/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one place that ends a step. The first failure decides the message and
 * srun's exit code; those that follow from it are not told.
 */
#ifndef PMIX_FAB_HEAD_VERDICT_H
#define PMIX_FAB_HEAD_VERDICT_H

#include "head/head.h"

struct verdict *verdict_create(struct head *head);

void verdict_fail(struct verdict *verdict, int exit_code, const char *format,
		  ...) PRINTF_LIKE(3, 4);

/*
 * Nodes that fail for the same reason at about the same time are named in one
 * message. With `abandon`, Slurm will not hear from the node again.
 */
void verdict_fail_node(struct verdict *verdict, uint32_t node, const char *why,
		       bool abandon);

/* An agent's link has closed; and then its slurmstepd says why, or first. */
void verdict_await_reason(struct verdict *verdict, uint32_t node);
void verdict_take_reason(struct verdict *verdict, uint32_t node,
			 const char *why);

/* Slurm is ending the step, so there is nothing to say or to kill. */
void verdict_cancel(struct verdict *verdict);

/* Say it now, if it is being held for more to come in. */
void verdict_flush(struct verdict *verdict);

bool verdict_is_made(const struct verdict *verdict);

/* What srun is to exit with, or 0 to leave that to the tasks. */
int verdict_exit_code(const struct verdict *verdict);

/* What a shell would make of a wait status, but never 0. */
int exit_code_for(int wait_status);

#endif
