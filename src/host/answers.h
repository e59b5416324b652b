/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What is key K of rank R? The one place that answers that for our own job,
 * from its description and from what its ranks have committed.
 */
#ifndef PMIX_FAB_HOST_ANSWERS_H
#define PMIX_FAB_HOST_ANSWERS_H

#include <stdbool.h>

void answers_attach(void);

/* Whether ranks can read step_store_dir(). */
bool answers_are_shared(void);

#endif
