/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Apart from mem.c, as it must not allocate: the agent's malloc() calls it. */
#include <unistd.h>

#include "util/log.h"
#include "util/mem.h"

static const char *exhaustion = "out of memory";

void mem_explain_exhaustion(const char *text)
{
	exhaustion = text;
}

void mem_exhausted(void)
{
	log_error("%s", exhaustion);
	_exit(EXIT_OUT_OF_MEMORY);
}

void *mem_check(void *allocated)
{
	if (!allocated)
		mem_exhausted();
	return allocated;
}
