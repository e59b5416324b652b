/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Some of a job's ranks, in few words. */
#ifndef PMIX_FAB_STATUS_RANK_SET_H
#define PMIX_FAB_STATUS_RANK_SET_H

#include "job/job.h"

/* An empty one, for bits.h. The caller frees it, and all text from here. */
uint8_t *rank_set_create(const struct job *job) NEVER_NULL;
uint32_t rank_set_count(const uint8_t *set, const struct job *job);

/* Such as "0,2-63,64-98:2", cut with "..." once it is `width` long. */
char *rank_set_ranges(const uint8_t *set, const struct job *job,
		      size_t width) NEVER_NULL;
/* The same after "rank" or "ranks", with their number if it was cut. */
char *rank_set_phrase(const uint8_t *set, const struct job *job) NEVER_NULL;
/* Such as "n1,n2,n3,n4 and 5 more". */
char *rank_set_nodes(const uint8_t *set, const struct job *job) NEVER_NULL;

#endif
