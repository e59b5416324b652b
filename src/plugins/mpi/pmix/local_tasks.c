/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/local_tasks.h"

#include <sys/wait.h>

#include "plugins/mpi/pmix/describe.h"
#include "proto/control.h"
#include "util/macros.h"
#include "util/process.h"

#define INTERVAL_MAX MILLISECONDS(250)
/* An exit is seen after at most this share of the quiet time before it. */
#define INTERVAL_DIVISOR 8

/* Slurm guards these fields with no lock. */
typedef const volatile stepd_step_task_info_t task_t;

static uint32_t rank_of(const struct local_tasks *tasks, uint32_t index)
{
	return tasks->record->task[index]->gtid +
	       describe_rank_offset(tasks->record);
}

/* Slurm's own thread may be held up, as by an epilog or an unreachable srun. */
static bool is_unreaped(idtype_t type, pid_t pid, int *wait_status)
{
	siginfo_t end = { 0 };

	if (waitid(type, (id_t) pid, &end, WEXITED | WNOHANG | WNOWAIT) ||
	    !end.si_pid)
		return false;
	*wait_status = end.si_code == CLD_EXITED ?
			       W_EXITCODE(end.si_status, 0) :
			       end.si_status;
	return end.si_code != CLD_TRAPPED;
}

static bool is_reaped(task_t *task)
{
	return task->exited && task->estatus != -1;
}

static bool has_exited(task_t *task, int *wait_status)
{
	if (!is_reaped(task) && task->pid > 0 &&
	    is_unreaped(P_PID, task->pid, wait_status))
		return true;
	if (!is_reaped(task))
		return false;
	*wait_status = task->estatus;
	return true;
}

static void tell(struct local_tasks *tasks, int control, uint32_t index)
{
	task_t *task = tasks->record->task[index];
	struct control state = { .rank = rank_of(tasks, index) };
	bool exited = has_exited(task, &state.value);

	state.type = exited ? CONTROL_EXITED : CONTROL_RUNNING;
	state.signalled = task->killed_by_cmd;
	state.unseen =
		(uint32_t) MIN(clock_now() - tasks->looked_at, UINT32_MAX);
	if (!control_write(control, &state, -1))
		tasks->told[index] |= exited;
}

void local_tasks_init(struct local_tasks *tasks, const stepd_step_rec_t *record)
{
	*tasks =
		(struct local_tasks){ record,
				      xcalloc(record->node_tasks, sizeof(bool)),
				      clock_now(), clock_now() };
}

void local_tasks_clear(struct local_tasks *tasks)
{
	xfree(tasks->told);
}

void local_tasks_expect_exits(struct local_tasks *tasks)
{
	tasks->last_activity = clock_now();
}

usec_t local_tasks_tell_exits(struct local_tasks *tasks, int control)
{
	usec_t now = clock_now();
	int wait_status;
	bool any_unreaped = is_unreaped(P_ALL, 0, &wait_status);

	for (uint32_t i = 0; i < tasks->record->node_tasks; i++) {
		task_t *task = tasks->record->task[i];

		if (tasks->told[i] ||
		    !(any_unreaped ? has_exited(task, &wait_status) :
				     is_reaped(task)))
			continue;
		tell(tasks, control, i);
		tasks->last_activity = now;
	}
	tasks->looked_at = now;
	return now + MILLISECONDS(1) / 2 +
	       MIN((now - tasks->last_activity) / INTERVAL_DIVISOR,
		   INTERVAL_MAX);
}

void local_tasks_answer(struct local_tasks *tasks, int control, uint32_t rank)
{
	for (uint32_t i = 0; i < tasks->record->node_tasks; i++)
		if (rank_of(tasks, i) == rank)
			tell(tasks, control, i);
}

void local_tasks_signal(const struct local_tasks *tasks, uint32_t rank,
			int signal)
{
	for (uint32_t i = 0; i < tasks->record->node_tasks; i++) {
		task_t *task = tasks->record->task[i];

		if ((rank == EVERY_RANK || rank == rank_of(tasks, i)) &&
		    !task->exited)
			process_signal(task->pid, signal);
	}
}
