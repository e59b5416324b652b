/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A status_report in the making. Each node's part is folded in as it comes, so
 * it grows with the ranks and with the stacks that differ, but not with the
 * nodes.
 */
#ifndef PMIX_FAB_STATUS_REPORT_DRAFT_H
#define PMIX_FAB_STATUS_REPORT_DRAFT_H

#include "proto/messages.h"

struct report_draft;

/* Each rank is silent, until a node's part or the caller says otherwise. */
struct report_draft *report_draft_create(const struct job *job);
void report_draft_destroy(struct report_draft *report_draft);

struct rank_status *report_draft_rank(struct report_draft *report_draft,
				      uint32_t rank);

void report_draft_take_snapshot(struct report_draft *report_draft,
				uint32_t node, const struct msg_snapshot *shot);
/* Once for each wait whose members are unknown: its name, and a node to ask. */
bool report_draft_next_unknown(struct report_draft *report_draft,
			       struct msg_proc_set_name *name, uint32_t *node);
void report_draft_take_members(struct report_draft *report_draft,
			       const struct proc_set *proc_set);
/* Once the members are known: nothing waits for that rank. */
void report_draft_excuse(struct report_draft *report_draft, uint32_t rank);
/* `stacks` is NULL if the node could not take them. */
void report_draft_take_stacks(struct report_draft *report_draft, uint32_t node,
			      const struct msg_stacks *stacks);

/* Adds all that to what `report` has, and encodes it. */
struct blob *report_draft_finish(struct report_draft *report_draft,
				 struct status_report report);

#endif
