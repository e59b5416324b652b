/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/stepd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/describe.h"
#include "plugins/mpi/pmix/hook.h"
#include "plugins/mpi/pmix/monitor.h"
#include "plugins/mpi/pmix/process.h"
#include "proto/control.h"
#include "util/descriptor.h"
#include "util/process.h"
#include "util/text.h"

#define RECLAIM_WAIT_MS 10000
#define PSM2_KEY_VARIABLE "OMPI_MCA_orte_precondition_transports"

/* A slurmstepd runs one step. */
static struct {
	const stepd_step_rec_t *record;
	struct description description;
	struct monitor *monitor;
	char **agent_env;
	int hooks_fd;
	bool head_failed, is_shell;
} stepd = { .hooks_fd = -1 };

static void set_admin_variables(char ***env)
{
	char *list = xstrdup(stepd.description.step.settings.text[SETTING_ENV]);
	char *cursor = list, *value;

	while ((value = setting_next_variable(&cursor))) {
		const char *name = strsep(&value, "=");

		env_array_overwrite(env, name, value);
	}
	xfree(list);
}

/* Our own environment is slurmd's. With these, sites keep hwloc from a GPU. */
static void inherit_hwloc_variables(char ***env)
{
	for (char **entry = environ; *entry; entry++) {
		char *value, *name;

		if (!text_starts_with(*entry, "HWLOC_"))
			continue;
		value = xstrdup(*entry);
		name = strsep(&value, "=");
		env_array_overwrite(env, name, value ? value : "");
		xfree(name);
	}
}

static void set_library_path(char ***env)
{
	const char *ours =
		stepd.description.step.settings.text[SETTING_LIBRARY_PATH];
	char *shared = xstrdup(getenvp(*env, "LD_LIBRARY_PATH"));
	bool both = shared && *shared;

	if (ours)
		env_array_overwrite_fmt(env, "LD_LIBRARY_PATH", "%s%s%s", ours,
					both ? ":" : "", both ? shared : "");
	xfree(shared);
}

static void set_task_variables(char ***env)
{
	const struct step *step = &stepd.description.step;

	unsetenvp(*env, HEAD_VARIABLE);
	unsetenvp(*env, PARENT_VARIABLE);
	unsetenvp(*env, SPAWN_VARIABLE);
	set_admin_variables(env);
	/* Open MPI's PSM2 transport needs a key that the job's steps share. */
	if (!getenvp(*env, PSM2_KEY_VARIABLE))
		env_array_overwrite_fmt(env, PSM2_KEY_VARIABLE,
					"%08x%08x-%08x%08x", step->job_id,
					step->step_id, step->job_id,
					step->step_id);
}

static pid_t start_agent(const char *option, int log_fd, int control_fd,
			 int hooks_fd)
{
	return process_start(&(struct process_plan){
		.path = AGENT_PATH,
		.option = option,
		.step = &stepd.description.step,
		.env = stepd.agent_env,
		.log_fd = log_fd,
		.control_fd = control_fd,
		.hooks_fd = hooks_fd,
	});
}

/*
 * A failure here does not fail the launch, for which srun would only say
 * "Unspecified error". The monitor has the head explain it instead.
 */
int stepd_start(const stepd_step_rec_t *record, char ***env)
{
	struct description *description = &stepd.description;
	bool sound = describe_for_agent(description, record, *env);
	struct monitor_fds fds = { -1, -1, -1 };
	int log_fd = -1, control_fd = -1;
	pid_t pid;

	if ((stepd.head_failed =
		     !xstrcmp(description->step.head_text, HEAD_FAILED)))
		return SLURM_SUCCESS;
	stepd.record = record;
	stepd.agent_env = env_array_create();
	inherit_hwloc_variables(&stepd.agent_env);
	set_admin_variables(&stepd.agent_env);
	set_library_path(&stepd.agent_env);
	set_task_variables(env);
	if ((stepd.is_shell = describe_is_shell(record)) &&
	    record->task[0]->gtid)
		return SLURM_SUCCESS;

	if (!socket_pair(SOCK_SEQPACKET, &stepd.hooks_fd, &fds.hooks) ||
	    !socket_pair(SOCK_SEQPACKET, &fds.control, &control_fd) ||
	    !socket_pair(SOCK_STREAM, &fds.log, &log_fd)) {
		sound = false;
		(void) snprintf(description->error, sizeof(description->error),
				"slurmstepd cannot open a socket: %m");
	}
	/* It detaches itself, and slurmstepd reaps the part that is left. */
	if (sound &&
	    (pid = start_agent(NULL, log_fd, control_fd, fds.hooks)) < 0) {
		sound = false;
		(void) snprintf(
			description->error, sizeof(description->error),
			"cannot run %s: %s; install pmix_fab on every node",
			AGENT_PATH, strerror(-pid));
	}
	fd_close(&log_fd);
	fd_close(&control_fd);

	stepd.monitor = monitor_start(record, &description->step, fds,
				      sound ? NULL : description->error);
	if (!stepd.monitor) {
		error("mpi/pmix_fab: no descriptor or thread is left to watch the agent");
		return SLURM_ERROR;
	}
	return SLURM_SUCCESS;
}

int stepd_prepare_task(const mpi_task_info_t *task, char ***env)
{
	if (stepd.head_failed)
		_exit(EXIT_FAILURE);
	if (!stepd.is_shell || !task->gtaskid)
		hook_run(&stepd.description.step, stepd.hooks_fd, task->gtaskid,
			 stepd.record->task[task->ltaskid]->argv, env);
	return SLURM_SUCCESS;
}

/* Root must not remove the user's files, so another agent does, as the user. */
static void reclaim(void)
{
	pid_t pid = start_agent(RECLAIM_OPTION, -1, -1, -1);

	if (pid < 0)
		return;
	if (!process_await(pid, RECLAIM_WAIT_MS))
		kill(-pid, SIGKILL);
	waitpid(pid, NULL, WNOHANG);
}

/* Only root can remove an entry of the spool. */
static void remove_spool_entry(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	/* An agent that goes on for other components still holds its lock. */
	if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))
		rmdir(path);
	fd_close(&fd);
}

void stepd_finish(void)
{
	const struct step *step = &stepd.description.step;

	if (stepd.monitor && !monitor_finish(stepd.monitor))
		reclaim();
	if (step->server_dir)
		remove_spool_entry(step->server_dir);

	stepd.monitor = NULL;
	fd_close(&stepd.hooks_fd);
	env_array_free(stepd.agent_env);
	stepd.agent_env = NULL;
	description_free(&stepd.description);
}
