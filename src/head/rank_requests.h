/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What ranks ask of the step as a whole: to be signalled, and its allocation.
 */
#ifndef PMIX_FAB_HEAD_RANK_REQUESTS_H
#define PMIX_FAB_HEAD_RANK_REQUESTS_H

#include "step/head_view.h"

struct requests *requests_create(struct view *view);
void requests_destroy(struct requests *requests);

/* srun's answer to srun_ask_time_left(). */
void requests_take_time_left(struct requests *requests, int seconds);

#endif
