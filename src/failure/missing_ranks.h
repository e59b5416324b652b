/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ranks that a collective waits for, and the words for that. */
#ifndef PMIX_FAB_FAILURE_MISSING_RANKS_H
#define PMIX_FAB_FAILURE_MISSING_RANKS_H

#include "step/head_view.h"

/* Starts zeroed. */
struct missing_ranks {
	uint32_t count, named_count;
	/* The most telling few, in that order. */
	struct missing_rank named[ABSENT_NAMED_MAX];
	/* As in msg_absent. */
	bool any_uses_pmix, any_finalising;
	uint32_t finalising;
};

/* It has been counted already. */
void missing_ranks_name(struct missing_ranks *missing_ranks,
			struct missing_rank missing_rank);

/* All members on a node that cannot answer. */
void missing_ranks_add_node(struct missing_ranks *missing_ranks,
			    const struct view *view,
			    const struct proc_set *proc_set, uint32_t node);

/* The caller frees it. */
char *missing_ranks_format(const struct missing_ranks *missing_ranks,
			   const struct view *view,
			   const struct proc_set *proc_set);

#endif
