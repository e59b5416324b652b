/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All of a step's stacks as two trees: the ranks' main threads, and the rest.
 * In each, the branches with the fewest threads come first.
 */
#ifndef PMIX_FAB_STATUS_STACK_TREE_H
#define PMIX_FAB_STATUS_STACK_TREE_H

#include "proto/messages.h"

struct stack_tree_format {
	unsigned lines_max;
	size_t width;
	/* `label` is empty but for a tree's first line. Nothing is escaped. */
	void (*write)(void *arg, const char *label, const char *text);
	void *arg;
};

void stack_tree_write(const struct status_report *report,
		      const struct stack_tree_format *format);

#endif
