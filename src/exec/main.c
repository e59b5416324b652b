/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-exec: what srun runs for each rank of a spawned step. It becomes the
 * rank's own application, or tells the agent why it cannot.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "conf/names.h"
#include "job/spawn_plan.h"
#include "util/text.h"

#define EXIT_CANNOT_RUN 127

static long number_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? strtol(text, NULL, 10) : -1;
}

static const struct spawn_app *find_app(const struct spawn_plan *plan,
					long rank)
{
	for (uint32_t i = 0; plan && rank >= 0 && i < plan->app_count; i++) {
		if (rank < plan->apps[i].size)
			return &plan->apps[i];
		rank -= plan->apps[i].size;
	}
	return NULL;
}

/* A parent may pass on its whole environment, which describes its own step. */
static bool belongs_to_step(const char *variable)
{
	if (text_starts_with(variable, "PMIX_MCA_") ||
	    text_starts_with(variable, SPAWN_PATH_VARIABLE "="))
		return false;
	return text_starts_with(variable, "PMIX_") ||
	       text_starts_with(variable, "PMI_") ||
	       text_starts_with(variable, "SLURM_") ||
	       text_starts_with(variable, "SLURMD_");
}

/* Tries `program` in each of a list of directories; returns if none runs. */
static void run_from(const char *directories, const struct spawn_app *app)
{
	char *list = mem_strdup(directories), *cursor = list;
	const char *directory;

	while (!strchr(app->program, '/') &&
	       (directory = strsep(&cursor, ":"))) {
		char *path = mem_printf("%s/%s", *directory ? directory : ".",
					app->program);

		execv(path, (char *const *) app->argv);
		free(path);
	}
	free(list);
}

/* Returns only with errno set: what it could not do, or NULL for the exec. */
static const char *run(const struct spawn_app *app)
{
	const char *first_places;
	int error;

	for (uint32_t i = 0; i < app->env_count; i++)
		if (strchr(app->env[i], '=') && !belongs_to_step(app->env[i]))
			putenv((char *) app->env[i]);
	if (*app->cwd && (chdir(app->cwd) || setenv("PWD", app->cwd, true)))
		return "change to the directory";

	if ((first_places = getenv(SPAWN_PATH_VARIABLE)))
		run_from(first_places, app);
	execvp(app->program, (char *const *) app->argv);
	/* As srun and mpirun do. */
	error = errno;
	run_from(".", app);
	errno = error;
	return NULL;
}

int main(void)
{
	const char *text = getenv(SPAWN_VARIABLE);
	const struct spawn_app *app =
		find_app(text ? spawn_plan_from_text(text) : NULL,
			 number_in("PMIX_RANK"));
	int report = (int) number_in(EXEC_FD_VARIABLE);
	const char *failed;

	if (!app || fcntl(report, F_SETFD, FD_CLOEXEC)) {
		(void) fprintf(
			stderr, MESSAGE_PREFIX
			"pmix-fab-exec is only for steps that a rank spawns\n");
		_exit(EXIT_CANNOT_RUN);
	}
	unsetenv(SPAWN_VARIABLE);
	unsetenv(EXEC_FD_VARIABLE);

	failed = run(app);
	dprintf(report, "cannot %s %s: %s", failed ? failed : "run",
		failed ? app->cwd : app->program, strerror(errno));
	_exit(EXIT_CANNOT_RUN);
}
