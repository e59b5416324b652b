/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Notices a rank that reads its fellows' data in order, and says whose is next.
 */
#ifndef PMIX_FAB_HOST_SCAN_H
#define PMIX_FAB_HOST_SCAN_H

#include "common/job.h"

/* Starts zeroed, but for `job` and `reader`. */
struct scan {
	const struct job *job;
	uint32_t reader;
	/* `length` ranks, `stride` apart modulo the job's size. */
	uint32_t first, last, stride, length;
	bool has_left_node;
};

/* The reader has asked for the data of `rank`, or has been sent it unasked. */
void scan_note(struct scan *scan, uint32_t rank);

/* How many ranks' data to send unasked: never more than it has read so far. */
uint32_t scan_allowance(const struct scan *scan);

/* False if the scan is likely to be at its end. */
bool scan_next(const struct scan *scan, uint32_t *rank);

#endif
