/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What slurmstepd's starting tasks say with the agent, and it with the head. */
#ifndef PMIX_FAB_PROTO_HOOK_H
#define PMIX_FAB_PROTO_HOOK_H

#include <stdint.h>

#define HOOK_CPUS_MAX 8192

/* A task's report on HOOKS_FD, which all of slurmstepd's tasks share. */
struct hook_request {
	uint32_t rank;
	/* An errno, if the task lacks the descriptors that should come along.
	 */
	int32_t error;
	unsigned long cpus[HOOK_CPUS_MAX / (8 * sizeof(long))];
	/* SLINGSHOT_VARIABLES, as NAME=value;NAME=value. */
	char service[256];
};

/* The descriptors that come with it. */
enum {
	/* For the answer. */
	HOOK_FD_STREAM,
	HOOK_FD_STDERR,
	/* Only in a spawned step. */
	HOOK_FD_EXEC,
	HOOK_FD_COUNT,
};

enum hook_variable_mode {
	HOOK_SET,
	HOOK_SET_IF_UNSET,
	/* The same, but a step that the task starts does not inherit it. */
	HOOK_SET_FOR_STEP,
	/* As the last, and the value is the name of another variable. */
	HOOK_COPY_FOR_STEP,
	HOOK_UNSET,
};
#define HOOK_ANSWER_MAX 65536
#define REPORT_MAX 2048

#define RECORDS "proto/hook.def"
#include "util/record_structs.h"

void hook_put_variable(struct writer *out, enum hook_variable_mode mode,
		       const char *text);

/* Does not block: the socket's buffer is far larger. False on failure. */
bool hook_send_answer(int stream, const struct hook_answer *answer);

#endif
