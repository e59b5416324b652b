/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which of several tasks failed first. Each node says how long ago its own did,
 * so the nodes' clocks need not agree.
 */
#ifndef PMIX_FAB_FAILURE_FIRST_FAILURE_H
#define PMIX_FAB_FAILURE_FIRST_FAILURE_H

#include "failure/step_end.h"

struct failure_time {
	uint32_t rank;
	int wait_status;
	/* By the head's clock, it was between these. */
	usec_t earliest, latest;
};

/* It starts zeroed. */
struct first_failure {
	uint32_t count;
	struct failure_time first[2];
};

void first_failure_take(struct first_failure *failures,
			const struct msg_done *done);

/* Prints a line, unless fewer than two have failed or that is known already. */
void first_failure_tell(const struct first_failure *failures,
			const struct view *view,
			const struct step_end *step_end);

#endif
