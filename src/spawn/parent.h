/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a spawned step tells the step that spawned it. In any other step, these
 * do nothing.
 */
#ifndef PMIX_FAB_SPAWN_PARENT_H
#define PMIX_FAB_SPAWN_PARENT_H

#include "step/head_view.h"

/* All of this step's tasks run. */
void parent_tell_started(const struct view *view);

void parent_tell(const struct view *view, enum child_news news, int exit_code);

#endif
