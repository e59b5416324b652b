/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user's program and arguments travel in a variable, past srun's parser. */
#include "spawn/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "conf/names.h"
#include "util/builder.h"
#include "util/log.h"
#include "util/text.h"

#define JOB_NAME_BYTES 64
#define EXIT_CANNOT_RUN 127
#define OWN_ARGUMENTS_MAX 24
/* In these, Slurm hands a SPANK plugin its options, such as an image. */
#define SPANK_OPTION_START "_SLURM_SPANK_OPTION_"

/* srun takes most SLURM_ variables as options, and ours describe the parent. */
static bool is_inherited(const char *variable)
{
	static const char *const kept[] = {
		"SLURM_ARRAY_",	 "SLURM_CLUSTER_NAME=", "SLURM_CONF",
		"SLURM_JOB_",	 "SLURM_JWT=",		"SLURM_PMIX_",
		"SLURM_SUBMIT_", "SLURM_EXPORT_ENV=",	"SRUN_EXPORT_ENV=",
		"SLURM_SPANK_",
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
	if (launch->step->allocated_list && *launch->step->allocated_list)
		setenv("SLURM_JOB_NODELIST", launch->step->allocated_list,
		       true);
	/* srun would take it for --nodes, which a host list rules out. */
	unsetenv("SLURM_JOB_NUM_NODES");
	/* The child's own spawns then stay on its nodes, in its component. */
	if (launch->plan->het_group != NO_HET_GROUP)
		unsetenv("SLURM_JOB_NODELIST");
	setenv(SPAWN_VARIABLE, launch->plan_text, true);
	setenv(PARENT_VARIABLE, launch->hub_address, true);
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
		(void) fprintf(
			file, "%s\n",
			placement_node_name(launch->placement,
					    launch->rank_slots[rank].node));
	return !fclose(file);
}

const char *launch_option(const struct launch *launch, const char *name)
{
	const struct step *step = launch->step;

	for (uint32_t i = 0; i < step->option_count; i++)
		if (step->options[i].component == launch->component &&
		    !strcmp(step->options[i].name, name))
			return step->options[i].value;
	return NULL;
}

static bool is_set_to(const char *variable, const char *value)
{
	const char *set = getenv(variable);

	return set && !strcmp(set, value);
}

/* The list may hold secrets, so one from the environment stays there. */
static char **add_export(char **next, const char *given)
{
	const char *variable = is_set_to("SRUN_EXPORT_ENV", given) ?
				       "SRUN_EXPORT_ENV" :
				       "SLURM_EXPORT_ENV";
	struct writer list = { 0 };

	for (char **entry = environ; *entry; entry++)
		if (text_starts_with(*entry, SPANK_OPTION_START))
			builder_add(&list, "%.*s,", (int) strcspn(*entry, "="),
				    *entry);
	/* srun reads no further than NONE. */
	builder_add(&list, "%s",
		    list.len && !strcasecmp(given, "none") ? "SLURM_JOB_ID" :
							     given);
	if (is_set_to(variable, given))
		setenv(variable, builder_finish(&list), true);
	else
		*next++ = mem_printf("--export=%s", builder_finish(&list));
	return next;
}

/* Newer sruns copy an option for GPUs into one for all, and refuse the two. */
static bool is_repeated(const struct launch *launch, const char *name)
{
	const char *general = !strcmp(name, "gpus-per-task") ?
				      launch_option(launch, "tres-per-task") :
			      !strcmp(name, "gpu-bind") ?
				      launch_option(launch, "tres-bind") :
				      NULL;

	return general && strstr(general, "gpu");
}

static char **add_inherited(char **next, const struct launch *launch)
{
	for (uint32_t i = 0; i < launch->step->option_count; i++) {
		const struct srun_option *option = &launch->step->options[i];

		if (option->component != launch->component ||
		    !strcmp(option->name, "cpu-bind") ||
		    is_repeated(launch, option->name))
			continue;
		if (!option->value)
			*next++ = mem_printf("--%s", option->name);
		else if (!strcmp(option->name, "export"))
			next = add_export(next, option->value);
		else
			*next++ = mem_printf("--%s=%s", option->name,
					     option->value);
	}
	return next;
}

/* Our plugin in that srun gives it the real one back. */
static bool divert_stderr(const struct launch *launch)
{
	int real = fcntl(STDERR_FILENO, F_DUPFD, STDERR_FILENO + 1);

	return real >= 0 && dup2(launch->errors_fd, STDERR_FILENO) >= 0 &&
	       !setenv(STDERR_FD_VARIABLE, mem_printf("%d", real), true);
}

/* Returns only on failure. */
static void become_srun(const struct launch *launch)
{
	static const char *const always[] = {
		"srun",
		"--mpi=pmix_fab",
		"--quiet",
		"--immediate=10",
		"--input=none",
		"--distribution=arbitrary",
		"--nodelist=/proc/self/fd/0",
		/* The parent may hold every CPU, and we choose among them. */
		"--overlap",
		"--overcommit",
		"--whole",
	};
	const struct spawn_plan *plan = launch->plan;
	char **argv = mem_alloc(OWN_ARGUMENTS_MAX + launch->step->option_count,
				sizeof(*argv));
	char **next = mempcpy(argv, always, sizeof(always));
	char name[JOB_NAME_BYTES];

	if (!write_hosts(launch))
		return;
	text_escape(name, sizeof(name), basename(plan->apps[0].program));
	set_environment(launch);
	if (!divert_stderr(launch))
		return;
	*next++ = mem_printf("--jobid=%u", launch->step->allocation_id);
	*next++ = mem_printf("--job-name=%s", name);
	*next++ = mem_printf("--ntasks=%u", spawn_plan_size(plan));
	if (plan->het_group != NO_HET_GROUP)
		*next++ = mem_printf("--het-group=%u", plan->het_group);
	if (launch->step->binds_cpus)
		*next++ = mem_strdup("--cpu-bind=none");
	if (plan->labels_output)
		*next++ = mem_strdup("--label");
	*add_inherited(next, launch) = mem_strdup(EXEC_PATH);
	execvp(launch->step->srun_path, argv);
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
