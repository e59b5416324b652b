/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/stepd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conf/build.h"
#include "conf/names.h"
#include "plugins/mpi/pmix/describe.h"
#include "plugins/mpi/pmix/hook.h"
#include "plugins/mpi/pmix/monitor.h"
#include "plugins/mpi/pmix/process.h"
#include "plugins/mpi/pmix/report.h"
#include "proto/control.h"
#include "proto/head_address.h"
#include "util/descriptor.h"
#include "util/macros.h"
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
	/* There is no agent; and the user has yet to hear why. */
	bool unserved, untold;
	bool is_ending, is_shell;
} stepd = { .hooks_fd = -1 };

static void set_admin_variables(char ***env)
{
	char *list = xstrdup(stepd.description.step.settings.text[SETTING_ENV]);
	char *cursor = list, *value;

	while ((value = setting_next_variable(&cursor))) {
		const char *name = strsep(&value, "=");

		/* As stock mpi/pmix does, pass over what is no NAME=value. */
		if (value && *name)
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
	unsetenvp(*env, ALLOCATION_VARIABLE);
	unsetenvp(*env, STDERR_FD_VARIABLE);
	/* It comes from the rank that has run srun, and not from the user. */
	if (getenvp(*env, "PMIX_NAMESPACE"))
		unsetenvp(*env, UNIVERSE_VARIABLE);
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

static PRINTF_LIKE(1, 2) bool fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void) vsnprintf(stepd.description.error,
			 sizeof(stepd.description.error), format, args);
	va_end(args);
	return false;
}

static bool head_is_compatible(void)
{
	struct head_address head;
	char build[HEAD_WORD_BYTES];

	if (!head_address_parse(&head, stepd.description.step.head_text) ||
	    head_address_is_compatible(&head))
		return true;
	text_escape(build, sizeof(build), head.build);
	return fail(
		"it has pmix_fab %s, which does not work with the %s of srun's host: finish the upgrade, for which `pmix-fab check --builds` lists the nodes",
		BUILD_NAME, build);
}

static bool start_agent_and_monitor(void)
{
	struct monitor_fds fds = { -1, -1, -1 };
	int log_fd = -1, control_fd = -1;
	pid_t pid;

	if (!socket_pair(SOCK_SEQPACKET, &stepd.hooks_fd, &fds.hooks) ||
	    !socket_pair(SOCK_SEQPACKET, &fds.control, &control_fd) ||
	    !socket_pair(SOCK_STREAM, &fds.log, &log_fd)) {
		fail("slurmstepd cannot open a socket: %s", strerror(errno));
		fd_close(&fds.hooks);
		fd_close(&fds.control);
	} else if (!(stepd.monitor = monitor_start(
			     stepd.record, &stepd.description.step, fds))) {
		fail("slurmstepd cannot start a thread: %s", strerror(errno));
	} else if ((pid = start_agent(NULL, log_fd, control_fd, fds.hooks)) <
		   0) {
		/* The monitor takes this for the agent's last words. */
		dprintf(log_fd,
			AGENT_ERROR_PREFIX
			"cannot run %s: %s; install pmix_fab on every node\n",
			AGENT_PATH, strerror(-pid));
	}
	fd_close(&log_fd);
	fd_close(&control_fd);
	return stepd.monitor;
}

/* Nothing here fails the launch, since most tasks have no need of us. */
int stepd_start(const stepd_step_rec_t *record, char ***env)
{
	struct description *description = &stepd.description;
	bool sound = describe_for_agent(description, record, *env);
	const char *head_text = getenvp(*env, HEAD_VARIABLE);

	stepd.record = record;
	stepd.is_ending = !xstrcmp(head_text, HEAD_ENDING);
	stepd.unserved = stepd.is_ending || !xstrcmp(head_text, HEAD_FAILED);
	stepd.is_shell = describe_is_shell(record);
	set_task_variables(env);
	if (stepd.unserved || (stepd.is_shell && record->task[0]->gtid))
		return SLURM_SUCCESS;

	stepd.agent_env = env_array_create();
	inherit_hwloc_variables(&stepd.agent_env);
	set_admin_variables(&stepd.agent_env);
	set_library_path(&stepd.agent_env);
	if (!sound || !head_is_compatible() || !start_agent_and_monitor()) {
		info("mpi/pmix_fab: %s", description->error);
		stepd.unserved = true;
		stepd.untold =
			report_failure(&description->step, description->error,
				       false) == REPORT_UNHEARD;
	}
	return SLURM_SUCCESS;
}

int stepd_prepare_task(const mpi_task_info_t *info, char ***env)
{
	const struct hook_task task = {
		.step = &stepd.description.step,
		.rank = info->gtaskid,
		.is_first = !info->ltaskid,
		.argv = stepd.record->task[info->ltaskid]->argv,
		.env = env,
	};

	if (stepd.is_ending)
		_exit(EXIT_FAILURE);
	/* If it is no shell after all, the others must not run alone. */
	if (stepd.is_shell && task.rank)
		hook_run_unserved(&task, NULL);
	else if (stepd.unserved)
		hook_run_unserved(&task, stepd.untold && task.is_first ?
						 stepd.description.error :
						 NULL);
	else
		hook_run(&task, stepd.hooks_fd);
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

/* Only root can remove an entry of the spool, or the socket for `status`. */
static void remove_spool_entry(const struct step *step)
{
	int fd = open(step->server_dir,
		      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	bool is_gone = fd < 0 && errno == ENOENT;

	/* An agent that goes on for other components still holds its lock. */
	if (is_gone || (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))) {
		rmdir(step->server_dir);
		unlink(step->status_socket);
	}
	fd_close(&fd);
}

void stepd_finish(void)
{
	const struct step *step = &stepd.description.step;

	if (stepd.monitor && !monitor_finish(stepd.monitor))
		reclaim();
	if (step->server_dir)
		remove_spool_entry(step);

	stepd.monitor = NULL;
	fd_close(&stepd.hooks_fd);
	env_array_free(stepd.agent_env);
	stepd.agent_env = NULL;
	description_free(&stepd.description);
}
