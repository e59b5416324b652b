/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All ranks' stacks as one tree. */
#ifndef PMIX_FAB_CLI_STACK_TREE_H
#define PMIX_FAB_CLI_STACK_TREE_H

#include "proto/messages.h"

void stack_tree_print(const struct status_report *report);

#endif
