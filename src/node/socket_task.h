/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which process, and so which task, holds a socket. A task's environment cannot
 * tell: its children inherit it, and some container runtimes copy one task's to
 * all.
 */
#ifndef PMIX_FAB_NODE_SOCKET_TASK_H
#define PMIX_FAB_NODE_SOCKET_TASK_H

#include "node/node.h"

/* Whether a task has children, one of which may be its rank's program. */
bool socket_task_has_children(pid_t task);

/* The task itself or a descendant, or 0. */
pid_t socket_task_holder(pid_t task, uint32_t inode);

/*
 * The rank whose task the holder belongs to, or NULL if it is no part of the
 * step. `claimed` is where to look first, or NULL. `holder` may become 0.
 */
struct rank *socket_task_find_rank(const struct node *node, uint32_t inode,
				   struct rank *claimed, pid_t *holder);

#endif
