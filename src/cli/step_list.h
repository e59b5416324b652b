/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix-fab status without a step: the list of steps. */
#ifndef PMIX_FAB_CLI_STEP_LIST_H
#define PMIX_FAB_CLI_STEP_LIST_H

#include "cli/steps.h"

/*
 * With `config`, from `scontrol show config`, each step is also asked what it
 * waits for.
 */
void step_list_print(const struct steps *steps, const char *config,
		     bool as_json);

#endif
