/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where and how ranks are to be placed, in the words of mpirun and mpiexec. */
#ifndef PMIX_FAB_JOB_LAYOUT_H
#define PMIX_FAB_JOB_LAYOUT_H

#include "job/spawn_plan.h"

/* They return false if the text asks for what we cannot do, or is nonsense. */
bool layout_read_mapping(struct layout *layout, const char *text);
bool layout_read_ranking(struct layout *layout, const char *text);
bool layout_read_binding(struct layout *layout, const char *text);
/* Such as 2:node. */
bool layout_read_pattern(struct layout *layout, const char *text);
bool layout_read_width(struct layout *layout, const char *text);

/* What srun's --cpu-bind comes to, for ranks that are not in its lists. */
enum level layout_level_of_cpu_bind(const char *text);

/*
 * A host file of either launcher as spawn_app.hosts, for the caller to free.
 * A host without a number gets `usual_slots`. NULL sets `bad_line`.
 */
char *layout_read_hostfile(const char *text, const char *usual_slots,
			   unsigned *bad_line);

#endif
