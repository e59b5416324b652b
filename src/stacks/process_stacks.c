/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stacks/process_stacks.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "stacks/unwind.h"
#include "util/process_state.h"

#define SECONDS_MAX 3
/* We run within the job's own limit. */
#define DATA_BYTES_MAX ((rlim_t) 512 << 20)

/* The innermost frames say the most. */
static const char *shorten(const char *stack)
{
	while (strlen(stack) >= STACK_BYTES_MAX)
		stack += strcspn(stack, "\n") + 1;
	return stack;
}

static void publish(struct process_stacks *result,
		    const struct capture *process, char *const *stacks)
{
	unsigned next = !result->latest;
	uint32_t left_out = process->threads_left_out;
	bool is_told[THREADS_MAX] = { false };
	struct writer out = { 0 };

	for (uint32_t i = 0; i < process->thread_count; i++) {
		uint32_t count = 1;

		if (is_told[i])
			continue;
		for (uint32_t other = i + 1; i && other < process->thread_count;
		     other++)
			if (!strcmp(stacks[i], stacks[other]))
				count += is_told[other] = true;
		if (out.len + (size_t) 2 * STACK_BYTES_MAX >
		    PROCESS_STACKS_BYTES) {
			left_out += count;
			continue;
		}
		put_u32(&out, count);
		put_text(&out, shorten(stacks[i]));
	}
	if (out.len)
		memcpy(result->versions[next].bytes, out.data, out.len);
	result->versions[next].len = (uint32_t) out.len;
	result->threads_left_out = left_out;
	result->latest = next;
	free(out.data);
}

static bool differs_from_parent(const struct descendant *target,
				const char *variable)
{
	char *own = process_variable(target->pid, variable);
	char *parents = process_variable(target->parent, variable);
	bool differs = own && (!parents || strcmp(own, parents) != 0);

	free(own);
	free(parents);
	return differs;
}

/* As torchrun and its like number theirs. */
static void find_worker(struct process_stacks *result,
			const struct descendant *target)
{
	char *rank = target->is_principal ?
			     NULL :
			     process_variable(target->pid, "RANK"),
	     *end = NULL;
	unsigned long number = rank ? strtoul(rank, &end, 10) : 0;

	if (rank && *rank && !*end && number < STEP_RANKS_MAX) {
		result->worker = (uint32_t) number + 1;
		result->is_first_of_worker =
			differs_from_parent(target, "RANK") ||
			differs_from_parent(target, "TORCHELASTIC_RUN_ID");
	}
	free(rank);
}

static void describe_all(struct unwinder *unwinder, char **stacks,
			 uint32_t count, bool with_lines)
{
	for (uint32_t i = 0; i < count; i++) {
		/* Only Python's have lines already. */
		if (stacks[i] && strchr(stacks[i], '\t'))
			continue;
		free(stacks[i]);
		stacks[i] = unwinder_describe(unwinder, i, with_lines);
	}
}

void process_stacks_take(struct process_stacks *result,
			 const struct descendant *target)
{
	char *stacks[THREADS_MAX] = { NULL };
	struct capture process;
	struct unwinder *unwinder;

	alarm(SECONDS_MAX);
	if (!target->is_of_step)
		capture_give_up_privilege();
	capture_take(&process, target->pid);
	capture_give_up_privilege();

#ifndef __SANITIZE_ADDRESS__
	setrlimit(RLIMIT_DATA,
		  &(struct rlimit){ DATA_BYTES_MAX, DATA_BYTES_MAX });
#endif
	find_worker(result, target);
	unwinder = unwinder_create(&process);
	describe_all(unwinder, stacks, process.thread_count, false);
	publish(result, &process, stacks);
	python_replace_stacks(&process, stacks, &result->python);
	if (result->python == PYTHON_READ)
		publish(result, &process, stacks);
	describe_all(unwinder, stacks, process.thread_count, true);
	publish(result, &process, stacks);
	_exit(EXIT_SUCCESS);
}
