/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collectives that stall: whom they wait for, and cancelling them. */
#ifndef PMIX_FAB_FAILURE_STALL_INQUIRY_H
#define PMIX_FAB_FAILURE_STALL_INQUIRY_H

#include "failure/early_exits.h"
#include "failure/silent_nodes.h"

struct inquiries *inquiries_create(struct view *view, struct step_end *step_end,
				   struct early_exits *early_exits,
				   struct silent_nodes *silent_nodes);
void inquiries_destroy(struct inquiries *inquiries);

/* Say what is known by now. */
void inquiries_flush(struct inquiries *inquiries);

#endif
