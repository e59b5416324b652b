/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-stacks: slurmstepd starts it when the agent asks, so that it and the
 * user's py-spy run within the job's limits. It reads a stack_targets from the
 * agent on CONTROL_FD, and answers with a msg_stacks.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/control.h"
#include "stacks/process_stacks.h"
#include "status/stack_text.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/file.h"
#include "util/map.h"
#include "util/process.h"

#define CHILDREN_MAX 8
#define LAST_START SECONDS(5)
#define SECONDS_MAX 12
#define KILL_WAIT SECONDS(30)
#define KILL_INTERVAL MILLISECONDS(10)
#define REQUEST_BYTES_MAX (1 << 20)
#define NOT_TAKEN STACK_MISSING "it was not taken in time)"

struct merger {
	struct msg_stacks all;
	/* By text: its place in the list. */
	struct map places;
};

static bool read_targets(struct stack_targets *targets)
{
	static uint8_t bytes[REQUEST_BYTES_MAX];
	ssize_t len = recv(CONTROL_FD, bytes, sizeof(bytes), MSG_WAITALL);

	return len > 0 &&
	       record_decode(reader_of(bytes, (size_t) len),
			     TYPE_OF(stack_targets), targets, NO_BOUNDS);
}

static void take_all(const struct descendant *targets,
		     struct process_stacks *results, uint32_t count)
{
	usec_t until = clock_now() + LAST_START;
	unsigned running = 0;
	pid_t child;

	for (uint32_t i = 0; i < count; i++) {
		if (running == CHILDREN_MAX && wait(NULL) > 0)
			running--;
		if (clock_now() > until || (child = fork()) < 0)
			break;
		if (!child) {
			close(CONTROL_FD);
			process_stacks_take(&results[i], &targets[i]);
		}
		running++;
	}
	capture_give_up_privilege();
	while (wait(NULL) > 0)
		continue;
}

/* From 1; or 0 if there is no room. */
static uint16_t place_of(struct merger *merger, const char *stack)
{
	struct msg_stacks *all = &merger->all;
	const char **place = map_get(&merger->places, stack, strlen(stack));

	if (!place && all->stack_count == STACKS_MAX)
		return 0;
	if (!place) {
		place = &all->stacks[all->stack_count++];
		*place = stack;
		map_put(&merger->places, stack, strlen(stack), place);
	}
	return (uint16_t) (place - all->stacks + 1);
}

static void merge(struct merger *merger, const struct descendant *target,
		  const struct process_stacks *result)
{
	struct msg_stacks *all = &merger->all;
	unsigned latest = result->latest % 2;
	struct reader in = reader_of(
		result->versions[latest].bytes,
		MIN(result->versions[latest].len, PROCESS_STACKS_BYTES));
	struct thread_group group = {
		.rank = target->rank,
		.pid = (uint32_t) target->pid,
		.worker = MIN(result->worker, STEP_RANKS_MAX),
		.role = result->is_first_of_worker ? THREAD_WORKER :
						     THREAD_MAIN,
	};

	if (!in.left && target->is_principal)
		all->by_rank[target->rank] = place_of(merger, NOT_TAKEN);
	all->gaps.process_count += !in.left;
	all->gaps.thread_count += result->threads_left_out;
	all->gaps.lacks_py_spy |= result->python == PYTHON_LACKS_PY_SPY;
	all->gaps.py_spy_failed |= result->python == PYTHON_PY_SPY_FAILED;
	for (; in.left && !in.failed; group.role = THREAD_OTHER) {
		group.count = (uint16_t) get_u32(&in);
		group.stack = place_of(merger, get_text(&in));
		if (target->is_principal && group.role != THREAD_OTHER)
			all->by_rank[target->rank] = group.stack;
		else if (group.stack && all->thread_count < THREAD_GROUPS_MAX)
			all->threads[all->thread_count++] = group;
		else
			all->gaps.thread_count += group.count;
	}
}

static bool answer(const struct stack_targets *targets, pid_t stepd)
{
	static struct descendant found[DESCENDANTS_MAX];
	uint32_t total = descendants_find(found, targets, stepd),
		 count = MIN(total, DESCENDANTS_MAX);
	struct process_stacks *results = mmap(
		NULL, (count + 1) * sizeof(*results), PROT_READ | PROT_WRITE,
		MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct merger merger = { .all = { .rank_count = targets->count,
					  .gaps.process_count =
						  total - count } };
	struct blob *encoded;

	if (results == MAP_FAILED)
		return false;
	take_all(found, results, count);
	merger.all.stacks = mem_alloc(STACKS_MAX, sizeof(*merger.all.stacks));
	merger.all.by_rank =
		mem_alloc(targets->count, sizeof(*merger.all.by_rank));
	merger.all.threads =
		mem_alloc(THREAD_GROUPS_MAX, sizeof(*merger.all.threads));
	for (uint32_t i = 0; i < count; i++)
		merge(&merger, &found[i], &results[i]);
	encoded = blob_from_record(TYPE_OF(msg_stacks), &merger.all);
	map_clear(&merger.places, NULL);
	record_free(TYPE_OF(msg_stacks), &merger.all);
	return write(CONTROL_FD, encoded->data, encoded->len) ==
	       (ssize_t) encoded->len;
}

static bool work(const struct step *step, pid_t stepd)
{
	struct stack_targets targets;

	/* If the job's memory runs out, we are to go first. */
	file_write("/proc/self/oom_score_adj", "1000");
	return capture_become_user(step) && read_targets(&targets) &&
	       answer(&targets, stepd);
}

/*
 * Whatever the user's py-spy leaves behind falls to us. Slurm would wait for it
 * without killing it, and then drain the node.
 */
static void supervise(pid_t worker)
{
	usec_t deadline;

	close(CONTROL_FD);
	process_await(worker, 1000 * SECONDS_MAX);
	for (deadline = clock_now() + KILL_WAIT; clock_now() < deadline;) {
		pid_t ended = waitpid(-1, NULL, WNOHANG);

		if (ended < 0)
			return;
		if (!ended) {
			descendants_kill_children();
			usleep(KILL_INTERVAL);
		}
	}
}

int main(void)
{
	pid_t stepd = getppid(), worker;
	struct step step;

	fds_close_from(CONTROL_FD + 1);
	/* Some of Slurm's plugins take each child of slurmstepd for a task. */
	if (!step_load(&step, STEP_FD) || fork())
		_exit(EXIT_FAILURE);
	close(STEP_FD);
	if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) || (worker = fork()) < 0)
		_exit(EXIT_FAILURE);
	if (!worker)
		_exit(work(&step, stepd) ? EXIT_SUCCESS : EXIT_FAILURE);
	supervise(worker);
	_exit(EXIT_SUCCESS);
}
