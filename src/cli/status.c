/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix-fab status: what a running step is doing. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/slurm.h"
#include "cli/status_fetch.h"
#include "cli/step_list.h"
#include "proto/status_request.h"
#include "status/print.h"
#include "util/identity.h"
#include "util/output.h"
#include "util/text.h"

#define WATCH_SECONDS 2
#define CLEAR_SCREEN "\033[H\033[2J"
#define DIGITS "0123456789"

static const char help[] =
	"Usage: pmix-fab status [OPTION]... [JOB[.STEP]]\n"
	"Show what a running step waits for, and what its ranks are doing. Without a\n"
	"step, list the job's steps, and without a job, all of yours.\n\n"
	"  --all     List every step that you may look into, with what it waits for\n"
	"  --stacks  Add the stacks of all threads, merged into a tree\n"
	"  --ranks   Give each rank a line of its own\n"
	"  --watch   Refresh every 2 seconds, until the step ends\n"
	"  --json    Print one JSON object";

struct request {
	bool with_stacks, every_rank, watches, as_json, lists_all;
	/* Each is NULL unless it was given. */
	const char *job, *step;
	/* From `scontrol show config`, once it is needed. */
	char *config;
	bool has_shown;
};

static void begin_screen(struct request *request)
{
	if (request->watches && !request->as_json && isatty(STDOUT_FILENO))
		printf(CLEAR_SCREEN);
	else if (request->has_shown && !request->as_json)
		putchar('\n');
	request->has_shown = true;
}

static int cannot_look(const struct running_step *step, const char *why)
{
	return complain(EXIT_FAILURE, "cannot look into the step %u.%u: %s",
			step->job_id, step->step_id, why);
}

static int present(struct request *request, const struct running_step *step,
		   const struct blob *bytes)
{
	struct status_report report = { .rank_count = 0 };

	if (!report_read(blob_reader(bytes), &report)) {
		report_free(&report);
		return cannot_look(
			step,
			"its report makes no sense: try again, or install the same pmix_fab everywhere");
	}
	begin_screen(request);
	if (request->as_json)
		report_print_json(&report);
	else
		report_print(&report, request->every_rank);
	if (!request->as_json && request->with_stacks)
		report_print_stacks(&report);
	report_free(&report);
	return EXIT_SUCCESS;
}

/* A user's processes have written the report, so root must not read it. */
static int present_as_nobody(struct request *request,
			     const struct running_step *step,
			     const struct blob *bytes)
{
	pid_t child = fflush(stdout) ? -1 : fork();
	int status;

	if (!child) {
		status = identity_assume(NOBODY, NOBODY, NULL, 0) ?
				 present(request, step, bytes) :
				 EXIT_FAILURE;
		_exit(fflush(stdout) ? EXIT_FAILURE : status);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return cannot_look(step, strerror(errno));
	request->has_shown |= !status;
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* On failure, `config` says why. */
static bool knows_config(struct request *request)
{
	return request->config ||
	       slurm_ask((const char *[]){ "scontrol", "show", "config", NULL },
			 &request->config);
}

static int show(struct request *request, const struct running_step *step)
{
	const char *why = NULL;
	struct blob *bytes;
	int status;

	if (getuid() && getuid() != step->uid)
		return cannot_look(step, "it is another user's");
	if (!knows_config(request))
		return cannot_look(step, request->config);
	bytes = status_fetch(step, request->config, request->with_stacks, &why);
	if (!bytes)
		return cannot_look(step, why);
	status = (getuid() ? present : present_as_nobody)(request, step, bytes);
	blob_unref(bytes);
	return status;
}

static const struct running_step *find(const struct steps *steps,
				       const char *number)
{
	for (size_t i = 0; i < steps->count; i++)
		if (steps->list[i].step_id == strtoull(number, NULL, 10))
			return &steps->list[i];
	return NULL;
}

/* Sets `is_over` if there is nothing more to watch. */
static int look(struct request *request, bool *is_over)
{
	const struct running_step *step = NULL;
	int status = EXIT_SUCCESS;
	struct steps steps;
	char *problem = steps_find(&steps, request->job,
				   request->lists_all && !getuid());

	if (request->step)
		step = find(&steps, request->step);
	*is_over = problem || (request->step && !step);
	if (problem) {
		status = complain(EXIT_FAILURE, "%s", problem);
	} else if (request->lists_all && !knows_config(request)) {
		status = complain(EXIT_FAILURE, "%s", request->config);
		*is_over = true;
	} else if (!request->step) {
		begin_screen(request);
		step_list_print(&steps,
				request->lists_all ? request->config : NULL,
				request->as_json);
	} else if (step) {
		status = show(request, step);
		*is_over = status && !request->has_shown;
	} else {
		status = complain(
			request->has_shown ? EXIT_SUCCESS : EXIT_FAILURE,
			request->has_shown ? "the step %s.%s has ended" :
					     "no step %s.%s is running",
			request->job, request->step);
	}
	steps_free(&steps);
	free(problem);
	return status;
}

/* Also as squeue writes those of arrays and heterogeneous jobs. */
static bool read_target(struct request *request, char *text)
{
	char *step = text_trim(text), *job = strsep(&step, ".");

	if (!strspn(job, DIGITS) || job[strspn(job, DIGITS "_+")] ||
	    (step && (!strspn(step, DIGITS) || step[strspn(step, DIGITS "+")])))
		return false;
	job[strcspn(job, "+")] = '\0';
	request->job = job;
	request->step = step;
	return true;
}

static int run(struct request *request)
{
	bool is_over;
	int status = look(request, &is_over);

	while (request->watches && !is_over && !fflush(stdout) &&
	       !sleep(WATCH_SECONDS))
		status = look(request, &is_over);
	free(request->config);
	return status;
}

int status_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "stacks", no_argument, NULL, 's' },
		{ "ranks", no_argument, NULL, 'r' },
		{ "watch", no_argument, NULL, 'w' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { 0 };
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'h')
			return puts(help) < 0;
		if (option == '?')
			return complain(
				EXIT_USAGE,
				"status does not take '%s'; try status --help",
				argv[optind - 1]);
		request.lists_all |= option == 'a';
		request.with_stacks |= option == 's';
		request.every_rank |= option == 'r';
		request.watches |= option == 'w';
		request.as_json |= option == 'j';
	}
	if (optind + 1 < argc)
		return complain(
			EXIT_USAGE,
			"status takes one job or step; try status --help");
	if (optind < argc && !read_target(&request, strdupa(argv[optind])))
		return complain(
			EXIT_USAGE,
			"'%s' is no job or step: write it as 123 or 123.0",
			argv[optind]);
	if (request.lists_all && request.job)
		return complain(EXIT_USAGE, "--all takes no job or step");
	if (!request.step && (request.with_stacks || request.every_rank))
		return complain(
			EXIT_USAGE,
			"--stacks and --ranks need a step, such as %s.0",
			request.job ? request.job : "123");
	return run(&request);
}
