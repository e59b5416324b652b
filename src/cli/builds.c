/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/builds.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/findings.h"
#include "cli/slurm.h"
#include "cli/subprocess.h"
#include "proto/head_address.h"
#include "util/output.h"

/* A node that lacks the command must not fail the step. */
#define SCRIPT                                                                          \
	"echo \"$SLURMD_NODENAME $(\"$0\" --version 2>/dev/null || echo " NOT_INSTALLED \
	")\""
#define NOT_INSTALLED "no pmix-fab runs here"

static char *ask_nodes(char **options, char **problem)
{
	char *srun = slurm_command_path("srun"), *output;
	const char *start[] = { srun, "--mpi=none", "--quiet", "--overlap",
				"--ntasks-per-node=1" };
	const char *nodes = getenv("SLURM_JOB_NUM_NODES"), **argv;
	char self[PATH_MAX] = "pmix-fab", *tasks = NULL;
	size_t count = 0, used = ARRAY_SIZE(start);
	ssize_t len = readlink("/proc/self/exe", self, sizeof(self) - 1);

	if (len > 0)
		self[len] = '\0';
	while (options[count])
		count++;
	argv = mem_alloc(used + count + 6, sizeof(*argv));
	memcpy(argv, start, sizeof(start));
	if (nodes && !count)
		argv[used++] = tasks = mem_printf("--ntasks=%s", nodes);
	while (*options)
		argv[used++] = *options++;
	memcpy(argv + used, (const char *[]){ "/bin/sh", "-c", SCRIPT, self },
	       4 * sizeof(*argv));
	output = capture_output(argv, environ, problem);
	free(srun);
	free(tasks);
	free(argv);
	return output;
}

static void judge(struct findings *findings, const char *build)
{
	if (strstr(build, " " WIRE_FORMAT ")"))
		found_ok(findings, "%s", build);
	else if (!strcmp(build, NOT_INSTALLED))
		found(findings, GRADE_FAILURE,
		      "install pmix_fab there, under the same path as here",
		      "%s", build);
	else
		found(findings, GRADE_FAILURE,
		      "finish the upgrade, or keep MPI jobs off these nodes until then",
		      "%s, which does not work with this host's " WIRE_FORMAT,
		      build);
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(*(char *const *) a, *(char *const *) b);
}

static void judge_all(struct findings *findings, char *output)
{
	struct names lines = { 0 };
	char *line;

	while ((line = strsep(&output, "\n")))
		if (strchr(line, ' '))
			names_add(&lines, line);
	if (lines.count)
		qsort(lines.list, lines.count, sizeof(*lines.list), by_name);
	for (size_t i = 0; i < lines.count; i++) {
		line = (char *) lines.list[i];
		findings_set_node(findings, strsep(&line, " "));
		judge(findings, line);
	}
	free(lines.list);
}

int builds_list(char **srun_options, bool as_json)
{
	struct findings *findings;
	char *output, *problem;
	int status;

	if (!*srun_options && !getenv("SLURM_JOB_ID"))
		return complain(
			EXIT_USAGE,
			"--builds needs an allocation, or srun's options for the nodes to ask, as in `pmix-fab check --builds -- -N8`");
	findings = findings_create();
	findings_set_topic(findings, "build");
	output = ask_nodes(srun_options, &problem);
	judge_all(findings, output);
	findings_set_node(findings, NULL);
	if (problem)
		found(findings, GRADE_FAILURE,
		      "look at the nodes that are not listed; root can ask busy or drained ones with `-- --no-allocate --nodelist=NODES`",
		      "not all nodes have answered: %s", problem);
	status = findings_report(findings, as_json, SIZE_MAX);
	findings_destroy(findings);
	free(problem);
	free(output);
	return status;
}
