/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a child of slurmstepd to a process of the job's user, for good. */
#ifndef PMIX_FAB_AGENT_PRIVILEGE_H
#define PMIX_FAB_AGENT_PRIVILEGE_H

#include "job/step.h"

/* Both return false after logging why. */

/* Get out of reach of whatever Slurm kills or waits for at the step's end. */
bool privilege_detach(void);

/* Shed slurmstepd's limits and immunity, and cap our memory. */
bool privilege_set_limits(const struct step *step);

#endif
