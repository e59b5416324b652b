/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cap on the agent's memory, which no cgroup of the job accounts for. */
#ifndef PMIX_FAB_AGENT_MEMORY_H
#define PMIX_FAB_AGENT_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

void memory_tune(void);

/* At the cap, the agent exits with a message. False after logging why not. */
bool memory_cap(uint32_t mebibytes);

#endif
