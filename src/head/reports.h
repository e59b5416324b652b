/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port at which a slurmstepd reports that its agent has failed. */
#ifndef PMIX_FAB_HEAD_REPORTS_H
#define PMIX_FAB_HEAD_REPORTS_H

#include "head/head.h"

/* Takes over `listener`. A report must bring `token`. */
void reports_listen(struct head *head, int listener, const char *token);

#endif
