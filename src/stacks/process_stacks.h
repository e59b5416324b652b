/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All stacks of one process. A child of ours takes them and leaves them in
 * shared memory, so that a file which upsets libdw costs only that process.
 */
#ifndef PMIX_FAB_STACKS_PROCESS_STACKS_H
#define PMIX_FAB_STACKS_PROCESS_STACKS_H

#include <stdatomic.h>

#include "stacks/descendants.h"
#include "stacks/python.h"

#define PROCESS_STACKS_BYTES (128 << 10)

struct process_stacks {
	/* As in struct thread_group; and whether its parent is no such worker.
	 */
	uint32_t worker;
	bool is_first_of_worker;
	enum python_outcome python;
	uint32_t threads_left_out;
	/*
	 * Each is a count and a text for each stack, the main thread's first.
	 * They are written in turns, each better than the last, until time runs
	 * out.
	 */
	struct {
		uint32_t len;
		uint8_t bytes[PROCESS_STACKS_BYTES];
	} versions[2];
	atomic_uint latest;
};

_Noreturn void process_stacks_take(struct process_stacks *result,
				   const struct descendant *target);

#endif
