/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copying the registers and the top of the stack of each thread of a process.
 *
 * Under Yama's scope 1, only an ancestor may do that. So this file alone uses
 * CAP_SYS_PTRACE, and only for a process of the step that its user could trace
 * without Yama. It parses nothing that the user has written.
 */
#ifndef PMIX_FAB_STACKS_CAPTURE_H
#define PMIX_FAB_STACKS_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "job/step.h"

#define REGISTERS_MAX 33
#define THREADS_MAX 512

struct thread_state {
	pid_t tid;
	/* An errno, or 0. */
	int error;
	/* By DWARF's numbers. */
	uint64_t registers[REGISTERS_MAX], pc, sp;
	unsigned register_count;
	/* What was at `sp`. */
	uint8_t *stack;
	size_t stack_len;
};

struct capture {
	pid_t pid;
	/* Its memory, for reading; or -errno. */
	int memory;
	/* The main thread is first. */
	struct thread_state *threads;
	uint32_t thread_count, threads_left_out;
};

/* Become the step's user, but keep what capture_take() needs. */
bool capture_become_user(const struct step *step);

/* For good. Call it before anything of a process is parsed. */
void capture_give_up_privilege(void);

/* Each thread stops for some microseconds, and goes on even if we are killed.
 */
void capture_take(struct capture *process, pid_t pid);

#endif
