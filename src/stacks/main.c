/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-stacks PID...: for the agent, as the job's user. It writes their
 * stacks as a msg_stacks, with none for a pid of 0. Each is taken by a child of
 * its own, so that a file which upsets libdw costs only that one.
 */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/messages.h"
#include "stacks/trace.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/map.h"

#define CHILDREN_MAX 16
#define CHILD_SECONDS 3
#define LAST_START SECONDS(6)
#define NOT_TAKEN "(no stack: it was not taken in time)"

typedef char stack_text[STACK_BYTES_MAX];

static _Noreturn void take(pid_t pid, char *text)
{
	char *whole;
	size_t len;

	alarm(CHILD_SECONDS);
	whole = trace_process(pid);
	/* The innermost frames say the most. */
	while ((len = strlen(whole)) >= STACK_BYTES_MAX)
		whole += strcspn(whole, "\n") + 1;
	memcpy(text, whole, len + 1);
	_exit(EXIT_SUCCESS);
}

static void take_all(char **pids, uint32_t count, stack_text *texts)
{
	usec_t until = clock_now() + LAST_START;
	unsigned running = 0;

	for (uint32_t i = 0; i < count; i++) {
		pid_t pid = (pid_t) strtol(pids[i], NULL, 10), child;

		if (pid <= 0)
			continue;
		memcpy(texts[i], NOT_TAKEN, sizeof(NOT_TAKEN));
		if (running == CHILDREN_MAX && wait(NULL) > 0)
			running--;
		if (clock_now() > until || (child = fork()) < 0)
			continue;
		if (!child)
			take(pid, texts[i]);
		running++;
	}
	while (wait(NULL) > 0)
		continue;
}

static bool write_merged(stack_text *texts, uint32_t count)
{
	struct msg_stacks all = {
		.stacks = mem_alloc(count, sizeof(*all.stacks)),
		.by_rank = mem_alloc(count, sizeof(*all.by_rank)),
		.rank_count = count
	};
	struct map firsts = { 0 };
	struct blob *encoded;

	for (uint32_t i = 0; i < count; i++) {
		const uint16_t *first =
			map_get(&firsts, texts[i], strlen(texts[i]));

		if (first) {
			all.by_rank[i] = *first;
		} else if (*texts[i] && all.stack_count < STACKS_MAX) {
			all.stacks[all.stack_count++] = texts[i];
			all.by_rank[i] = (uint16_t) all.stack_count;
			map_put(&firsts, texts[i], strlen(texts[i]),
				&all.by_rank[i]);
		}
	}
	encoded = blob_from_record(TYPE_OF(msg_stacks), &all);
	map_clear(&firsts, NULL);
	record_free(TYPE_OF(msg_stacks), &all);
	return write(STDOUT_FILENO, encoded->data, encoded->len) ==
	       (ssize_t) encoded->len;
}

int main(int argc, char **argv)
{
	uint32_t count = (uint32_t) argc - 1;
	stack_text *texts =
		mmap(NULL, count * sizeof(*texts), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sigset_t none;

	if (texts == MAP_FAILED)
		return EXIT_FAILURE;
	fds_close_from(STDERR_FILENO + 1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	take_all(argv + 1, count, texts);
	_exit(write_merged(texts, count) ? EXIT_SUCCESS : EXIT_FAILURE);
}
