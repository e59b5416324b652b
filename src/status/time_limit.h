/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where the ranks were when Slurm ended the step for its time limit. The stacks
 * are taken just before the limit, so that they delay no signal, and printed
 * only if the step is then ended. SETTING_REPORT_AFTER asks for the same
 * report.
 */
#ifndef PMIX_FAB_STATUS_TIME_LIMIT_H
#define PMIX_FAB_STATUS_TIME_LIMIT_H

#include "status/collector.h"

struct time_limit;

struct time_limit *time_limit_create(struct view *view,
				     struct collector *collector) NEVER_NULL;
void time_limit_destroy(struct time_limit *limit);

/* The settings are known now. */
void time_limit_start(struct time_limit *limit);

/* What srun has told of the job's time, or -1. */
void time_limit_take_time_left(struct time_limit *limit, int seconds);

/* Whether Slurm would end the step for its limit about now. */
bool time_limit_is_reached(const struct time_limit *limit);

/* Its tasks have ended, by themselves or of Slurm's signal. */
void time_limit_node_done(struct time_limit *limit, uint32_t node,
			  bool was_signalled);

/* Slurm has ended the tasks, or srun itself. */
void time_limit_step_ended(struct time_limit *limit);

#endif
