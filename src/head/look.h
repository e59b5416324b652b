/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks all nodes for a picture of the step, when `pmix-fab status` wants one.
 */
#ifndef PMIX_FAB_HEAD_LOOK_H
#define PMIX_FAB_HEAD_LOOK_H

#include "head/spawner.h"

struct looks;

/* Serves CALL_LOOK. */
struct looks *looks_create(struct view *view, const struct verdict *verdict,
			   const struct spawner *spawner);
void looks_destroy(struct looks *looks);

/* `report` is an encoded status_report, and is borrowed. */
typedef void look_taken_f(void *arg, const struct blob *report);

/* For one part of the head itself. It may go unanswered, if many ask. */
void looks_take_stacks(struct looks *looks, look_taken_f *taken, void *arg);

#endif
