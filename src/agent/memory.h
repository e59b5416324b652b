/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's memory, which starts outside the job's cgroup. */
#ifndef PMIX_FAB_AGENT_MEMORY_H
#define PMIX_FAB_AGENT_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

void memory_tune(void);

/* At the cap, the agent exits with a message. False after logging why not. */
bool memory_cap(uint32_t mebibytes);

/* Ask slurmstepd for that on `control`, before we pass a small fixed amount. */
void memory_charge_job_when_large(int control);

#endif
