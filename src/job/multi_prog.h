/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file of `srun --multi-prog`, of which each line is an application. */
#ifndef PMIX_FAB_JOB_MULTI_PROG_H
#define PMIX_FAB_JOB_MULTI_PROG_H

#include <stdint.h>

/*
 * Sets the application of each rank that a line names; the first line to name
 * it counts, as in Slurm. Returns the command of each line that got a rank. The
 * caller frees them and the list.
 */
char **multi_prog_read(const char *text, uint32_t rank_count,
		       uint32_t *rank_app, uint32_t *app_count);

#endif
