/* SPDX-License-Identifier: GPL-2.0-or-later */
/* This srun's time limit, and the options that the steps which it spawns
 * inherit. */
#ifndef PMIX_FAB_PLUGINS_MPI_PMIX_OPTIONS_H
#define PMIX_FAB_PLUGINS_MPI_PMIX_OPTIONS_H

#include "job/step.h"
#include "plugins/mpi/pmix/compat.h"

/* Adds their values, which come from xmalloc(), to `owned`. */
void options_describe(struct step *step, conf_list_t owned);

#endif
