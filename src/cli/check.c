/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab check. As a rank, it hands this node's findings to a program that
 * links OpenPMIx, so that the command itself still starts where that is
 * missing.
 */
#include "cli/check.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/commands.h"
#include "conf/names.h"

const char check_help[] =
	"Usage: pmix-fab check [--json | --quiet] [--conf FILE]\n"
	"       srun --mpi=pmix_fab -N NODES pmix-fab check [--json]\n"
	"       pmix-fab check --builds [--json] [-- SRUN-OPTION...]\n"
	"Check this node's installation: Slurm's release, the plugin, libraries, the\n"
	"kernel, settings, directories and devices. As a step, check each of its nodes\n"
	"and the network between them, and name the nodes that stand out. The output\n"
	"holds no secret.\n\n"
	"  --json       Print one JSON object\n"
	"  --quiet      Print only failures, as for Slurm's HealthCheckProgram\n"
	"  --builds     List which nodes have which build of pmix_fab\n"
	"  --conf FILE  Read FILE, not the mpi.conf beside slurm.conf\n\n"
	"The exit status is 1 if a check fails, and 0 if there are only warnings.";

static bool variable_is(const char *name, const char *value)
{
	const char *actual = getenv(name);

	return actual && !strcmp(actual, value);
}

/* Batch and interactive steps have numbers that are negative in 32 bits. */
static bool is_task(void)
{
	const char *step = getenv("SLURM_STEP_ID");

	return step && getenv("SLURM_LOCALID") &&
	       strtoul(step, NULL, 10) <= INT32_MAX;
}

static int become_rank(const struct check *check, bool as_json)
{
	const char **argv = mem_alloc(check->efas.count + 3, sizeof(*argv));
	int fd = memfd_create("findings", MFD_CLOEXEC);
	struct writer out = { 0 };

	argv[0] = CHECK_PATH;
	argv[1] = as_json ? "json" : "text";
	for (size_t i = 0; i < check->efas.count; i++)
		argv[2 + i] = check->efas.list[i];
	findings_encode(check->findings, &out);
	if (fd >= 0 && pwrite(fd, out.data, out.len, 0) == (ssize_t) out.len &&
	    dup2(fd, STDIN_FILENO) >= 0)
		execv(CHECK_PATH, (char *const *) argv);
	free(argv);
	free(out.data);
	return complain(EXIT_FAILURE, "cannot run " CHECK_PATH
				      ": %m; install pmix_fab again");
}

static int report(const struct check *check,
		  const struct invocation *invocation)
{
	/* Each node of a step reports by itself, so all are named. */
	if (!invocation->is_quiet)
		return findings_report(check->findings, invocation->as_json,
				       is_task() ? SIZE_MAX : 1);
	findings_print_failures(check->findings);
	return findings_exit_status(check->findings);
}

static void check_node(struct check *check, bool is_rank)
{
	check_slurm(check);
	check_programs(check);
	check_settings(check);
	check_directories(check);
	check_devices(check, is_rank);
	findings_set_topic(check->findings, "step");
	if (is_task() && !is_rank)
		found(check->findings, GRADE_FAILURE,
		      "give srun the option --mpi=pmix_fab",
		      "this step does not use pmix_fab, so its fence and links are not checked");
}

int check_main(const struct invocation *invocation)
{
	bool is_rank = is_task() && variable_is("SLURM_MPI_TYPE", "pmix_fab");
	bool speaks_for_node = !is_task() || variable_is("SLURM_LOCALID", "0");
	const char *node = getenv("SLURMD_NODENAME");
	char host[HOST_NAME_MAX + 1] = "";
	struct check check = {
		.findings = findings_create(),
		.conf = &invocation->conf,
		.node = node ? node : host,
		.runs_steps = is_task(),
	};
	int status = EXIT_SUCCESS;

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, ".")] = '\0';
	findings_set_node(check.findings, check.node);
	if (speaks_for_node)
		check_node(&check, is_rank);

	if (is_rank)
		status = become_rank(&check, invocation->as_json);
	else if (speaks_for_node)
		status = report(&check, invocation);
	findings_destroy(check.findings);
	free(check.slurm_config);
	for (size_t i = 0; i < check.efas.count; i++)
		free((char *) check.efas.list[i]);
	free(check.efas.list);
	return status;
}
