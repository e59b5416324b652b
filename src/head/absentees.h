/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ranks that a collective waits for, and the words for that. */
#ifndef PMIX_FAB_HEAD_ABSENTEES_H
#define PMIX_FAB_HEAD_ABSENTEES_H

#include "head/view.h"

/* Starts zeroed. */
struct absentees {
	uint32_t count, named_count;
	/* The most telling few, in that order. */
	struct absentee named[ABSENT_NAMED_MAX];
	/* As in msg_absent. */
	bool any_uses_pmix, any_finalising;
	uint32_t finalising;
};

/* It has been counted already. */
void absentees_name(struct absentees *absentees, struct absentee absentee);

/* All members on a node that cannot answer. */
void absentees_add_node(struct absentees *absentees, const struct view *view,
			const struct party *party, uint32_t node);

/* The caller frees it. */
char *absentees_format(const struct absentees *absentees,
		       const struct view *view, const struct party *party);

#endif
