/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * With SETTING_TORCH: the variables by which PyTorch's ranks meet. Rank 0's
 * agent keeps a port free for them, and the others hear of it through the head.
 */
#ifndef PMIX_FAB_TASKS_TORCH_H
#define PMIX_FAB_TASKS_TORCH_H

#include "node/node.h"

struct torch;

/* NULL unless it is wanted. `ready` is called once torch_is_ready() changes. */
struct torch *torch_create(struct node *node, void (*ready)(void *arg),
			   void *arg);

/* Whether the port is known, or no longer waited for. These accept NULL. */
bool torch_is_ready(const struct torch *torch);
void torch_put_environment(const struct torch *torch, const struct rank *rank,
			   struct writer *out);

#endif
