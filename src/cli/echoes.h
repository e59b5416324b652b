/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A test of each EFA of a node that has several. An agent uses only the one
 * nearest to it, so a bad device would show in some steps alone.
 */
#ifndef PMIX_FAB_CLI_ECHOES_H
#define PMIX_FAB_CLI_ECHOES_H

#include "cli/findings.h"
#include "cli/ranks.h"

struct echoes;

/* Starts a carrier on each device, so call it before there are threads. */
struct echoes *echoes_start(char *const *devices, size_t count);

/* All ranks call it, with or without devices. It frees `echoes`. */
void echoes_run(struct echoes *echoes, const struct place *place,
		struct findings *findings);

#endif
