/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user's program and arguments travel in a variable, past srun's parser. */
#include "head/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "conf/names.h"
#include "util/log.h"
#include "util/text.h"

#define JOB_NAME_BYTES 64
#define EXIT_CANNOT_RUN 127
/* Fills the place of an option that does not apply. */
#define NO_OPTION "--overlap"

/* srun takes most SLURM_ variables as options, and ours describe the parent. */
static bool is_inherited(const char *variable)
{
	static const char *const kept[] = {
		"SLURM_ARRAY_",	 "SLURM_CLUSTER_NAME=", "SLURM_CONF",
		"SLURM_JOB_",	 "SLURM_JWT=",		"SLURM_PMIX_",
		"SLURM_SUBMIT_",
	};

	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		if (text_starts_with(variable, kept[i]))
			return true;
	return !text_starts_with(variable, "SLURM_") &&
	       !text_starts_with(variable, "SRUN_");
}

static void set_environment(const struct launch *launch)
{
	size_t kept = 0;

	for (char **variable = environ; *variable; variable++)
		if (is_inherited(*variable))
			environ[kept++] = *variable;
	environ[kept] = NULL;
	setenv("SLURM_JOB_ID", mem_printf("%u", launch->step->allocation_id),
	       true);
	setenv("SLURM_TASKS_PER_NODE", placement_free_slots(launch->placement),
	       true);
	/* srun would take it for --nodes, which a host list rules out. */
	unsetenv("SLURM_JOB_NUM_NODES");
	/* The child's own spawns then stay on its nodes, in its component. */
	if (launch->plan->het_group != NO_HET_GROUP)
		unsetenv("SLURM_JOB_NODELIST");
	setenv(SPAWN_VARIABLE, launch->plan_text, true);
	setenv(PARENT_VARIABLE, launch->invitation, true);
}

/* A file, as the list may be too long for an argument. It becomes stdin. */
static bool write_hosts(const struct launch *launch)
{
	int fd = memfd_create("hosts", 0);
	FILE *file =
		fd >= 0 && dup2(fd, STDIN_FILENO) >= 0 ? fdopen(fd, "w") : NULL;

	if (!file)
		return false;
	for (uint32_t rank = 0, size = spawn_plan_size(launch->plan);
	     rank < size; rank++)
		(void) fprintf(file, "%s\n",
			       placement_node_name(launch->placement,
						   launch->nodes[rank]));
	return !fclose(file);
}

/* Returns only on failure. */
static void become_srun(const struct launch *launch)
{
	const char *program = launch->plan->apps[0].program;
	const char *slash = strrchr(program, '/');
	uint32_t group = launch->plan->het_group;
	char name[JOB_NAME_BYTES];

	if (!write_hosts(launch))
		return;
	text_escape(name, sizeof(name), slash ? slash + 1 : program);
	set_environment(launch);
	execlp(launch->step->srun_path, "srun", "--mpi=pmix_fab", "--quiet",
	       mem_printf("--jobid=%u", launch->step->allocation_id),
	       group == NO_HET_GROUP ? NO_OPTION :
				       mem_printf("--het-group=%u", group),
	       mem_printf("--job-name=%s", name),
	       mem_printf("--ntasks=%u", spawn_plan_size(launch->plan)),
	       "--distribution=arbitrary", "--nodelist=/proc/self/fd/0",
	       /* The parent may hold every CPU. */
	       "--overlap", "--overcommit",
	       launch->step->binds_cpus ? "--cpu-bind=none" : NO_OPTION,
	       "--immediate=10", "--input=none", "--export=ALL", EXEC_PATH,
	       (char *) NULL);
}

pid_t launch_srun(const struct launch *launch)
{
	/* In the first srun's group, it gets Ctrl-C and Ctrl-Z too. */
	pid_t head = getpid(), group = getpgid(getppid()), child = fork();
	sigset_t none;

	if (child)
		return child;
	setpgid(0, group);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!prctl(PR_SET_PDEATHSIG, SIGTERM) && getppid() == head)
		become_srun(launch);
	log_error("cannot run %s to spawn: %s", launch->step->srun_path,
		  strerror(errno));
	_exit(EXIT_CANNOT_RUN);
}
