/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether an agent could start here: programs, kernel, directories. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/check.h"
#include "cli/environment.h"
#include "cli/slurm.h"
#include "cli/subprocess.h"
#include "conf/build.h"
#include "conf/names.h"
#include "proto/control.h"
#include "util/builder.h"
#include "util/text.h"

#define REINSTALL "install pmix_fab again"
#define NEEDS_LIBRARY                                                        \
	"install what is missing, or name a library's directory in mpi.conf" \
	" with PMIxFabLibraryPath"

static bool ask_agent(const struct check *check, char **output)
{
	char **env = environment_of_agent(check->conf);
	bool answered =
		capture((const char *[]){ AGENT_PATH, ABOUT_OPTION, NULL }, env,
			output);

	environment_free(env);
	return answered;
}

static void check_kernel(struct findings *findings, const char *guard_problem)
{
	struct utsname system = { 0 };

	uname(&system);
	findings_set_topic(findings, "kernel");
	if (*guard_problem)
		found(findings, GRADE_FAILURE, "run `modprobe tcp_diag`",
		      "sock_diag does not name a connection's owner, so every rank is turned away: %s",
		      guard_problem);
	else
		found_ok(findings, "Linux %s on %s; sock_diag works",
			 system.release, system.machine);
}

static void take_about(struct findings *findings, char *output)
{
	const char *lines[ABOUT_LINE_COUNT];

	for (size_t i = 0; i < ABOUT_LINE_COUNT; i++)
		lines[i] = strsep(&output, "\n");
	if (!output || strcmp(lines[ABOUT_VERSION], BUILD_NAME) != 0) {
		found(findings, GRADE_FAILURE, REINSTALL,
		      AGENT_PATH " is not of version " BUILD_NAME);
		return;
	}
	found_ok(findings, "the agent starts, with OpenPMIx %s",
		 lines[ABOUT_PMIX]);
	check_kernel(findings, lines[ABOUT_GUARD_PROBLEM]);
}

void check_programs(struct check *check)
{
	static const char *const paths[] = { HEAD_PATH, EXEC_PATH, CHECK_PATH,
					     SINGLETON_PATH };
	char *output;

	findings_set_topic(check->findings, "programs");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (access(paths[i], X_OK))
			found(check->findings, GRADE_FAILURE, REINSTALL,
			      "cannot run %s: %m", paths[i]);
	if (ask_agent(check, &output))
		take_about(check->findings, output);
	else
		found(check->findings, GRADE_FAILURE, NEEDS_LIBRARY,
		      "the agent does not start: %s", output);
	free(output);
}

static char *expand_path(const struct check *check, const char *path)
{
	char host[HOST_NAME_MAX + 1] = "";
	struct writer out = { 0 };

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, ".")] = '\0';
	text_expand_path(&out, path, check->node, host);
	return builder_finish(&out);
}

/* `needed` is what every user must be allowed to do there. */
static void check_directory(struct check *check, const char *setting,
			    const char *pattern, mode_t needed,
			    const char *remedy)
{
	char *path = expand_path(check, pattern);
	struct stat status;

	if (stat(path, &status))
		found(check->findings, GRADE_FAILURE, remedy, "%s %s: %m",
		      setting, pattern);
	else if (!S_ISDIR(status.st_mode))
		found(check->findings, GRADE_FAILURE, remedy,
		      "%s %s is not a directory", setting, pattern);
	else if ((status.st_mode & needed) == needed ||
		 (getuid() && !access(path, (int) needed)))
		found_ok(check->findings, "%s %s", setting, pattern);
	else
		found(check->findings, GRADE_FAILURE, remedy,
		      "%s %s has mode %o, which keeps jobs' users out", setting,
		      pattern, status.st_mode & ALLPERMS);
	free(path);
}

void check_directories(struct check *check)
{
	char *spool = slurm_config_value(check->slurm_config, "SlurmdSpoolDir");
	char *base = slurm_config_value(check->slurm_config, "TmpFS");
	const char *base_setting = "TmpFS";
	char error[SETTING_ERROR_BYTES];
	struct setting_value chosen;

	findings_set_topic(check->findings, "directory");
	if (conf_file_resolve(check->conf, SETTING_TMPDIR, &chosen, error) &&
	    chosen.text[0]) {
		const struct setting *setting = &setting_table[SETTING_TMPDIR];

		free(base);
		base = mem_strdup(chosen.text);
		base_setting = getenv(setting->variable) ? setting->variable :
							   setting->key;
	}
	if (!check->runs_steps)
		found_ok(check->findings,
			 "not checked, as no slurmd runs here");
	if (check->runs_steps && spool)
		check_directory(check, "SlurmdSpoolDir", spool, S_IXOTH,
				"create it with mode 755");
	if (check->runs_steps && base)
		check_directory(
			check, base_setting, base, S_IWOTH | S_IXOTH,
			"create it with mode 1777, or name another in PMIxCliTmpDirBase");
	free(base);
	free(spool);
}
