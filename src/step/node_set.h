/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Some of a job's nodes, to be named in a message. */
#ifndef PMIX_FAB_STEP_NODE_SET_H
#define PMIX_FAB_STEP_NODE_SET_H

#include "job/job.h"

/* Starts zeroed. */
struct node_set {
	bool *members;
	uint32_t count;
};

void node_set_add(struct node_set *set, const struct job *job, uint32_t node);
bool node_set_has(const struct node_set *set, uint32_t node);
void node_set_clear(struct node_set *set);

/* Such as "n1, n2, n3, n4 and 28 more nodes". The caller frees it. */
char *node_set_format(const struct node_set *set, const struct job *job);

#endif
