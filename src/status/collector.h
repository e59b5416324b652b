/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks all nodes for a report of the step, when `pmix-fab status` wants one.
 */
#ifndef PMIX_FAB_STATUS_COLLECTOR_H
#define PMIX_FAB_STATUS_COLLECTOR_H

#include "spawn/spawner.h"

struct collector;

/* Serves CALL_GET_STATUS. */
struct collector *collector_create(struct view *view,
				   const struct step_end *step_end,
				   const struct spawner *spawner);
void collector_destroy(struct collector *collector);

/* `report` is an encoded status_report, and is borrowed. */
typedef void collector_taken_f(void *arg, const struct blob *report);

/* For one part of the head itself. It may go unanswered, if many ask. */
void collector_take_stacks(struct collector *collector,
			   collector_taken_f *taken, void *arg);

#endif
