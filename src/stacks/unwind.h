/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a thread's registers and stack to the names of its frames. */
#ifndef PMIX_FAB_STACKS_UNWIND_H
#define PMIX_FAB_STACKS_UNWIND_H

#include "stacks/capture.h"
#include "util/mem.h"

struct unwinder;

struct unwinder *unwinder_create(const struct capture *process) NEVER_NULL;

/*
 * As msg_stacks has it; or why there is none, and what /proc tells. Lines take
 * far longer to find than functions. The caller frees it.
 */
char *unwinder_describe(struct unwinder *unwinder, uint32_t index,
			bool with_lines) NEVER_NULL;

#endif
