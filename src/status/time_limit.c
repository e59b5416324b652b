/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/time_limit.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conf/names.h"
#include "proto/status_request.h"
#include "status/stack_tree.h"
#include "util/builder.h"
#include "util/text.h"
#include "util/timer.h"
#include "util/watch.h"

/* Shorter steps cost slurmctld nothing. */
#define FIRST_QUESTION SECONDS(10)
/* An admin may change the limit. */
#define QUESTION_INTERVAL SECONDS(1800)
/* As long as the stacks may take. */
#define LEAD SECONDS(10)
/* slurmctld counts whole seconds, and looks at the limits twice a minute. */
#define EARLY_END SECONDS(2)
#define LATE_END SECONDS(90)
#define LINES_MAX 20
#define LINE_WIDTH 110
#define LINE_BYTES 512

struct time_limit {
	struct view *view;
	struct collector *collector;
	struct timer *question, *report_due;
	bool is_started, is_asking, wants_report;
	/* When Slurm may end the job, and when the step; or 0. */
	usec_t job_ends_at, ends_at;
	/* What ends_at was when the stacks were last asked for. */
	usec_t taken_for;
	/* The lines to print if the step is ended, or NULL. */
	char *evidence;
	/* The node that writes them in our place, or NODE_HEAD. */
	uint32_t writer;
	struct event *termination;
};

static void add_line(void *out, const char *label, const char *text)
{
	char shown[LINE_BYTES];

	text_escape(shown, sizeof(shown), text);
	builder_add(out, MESSAGE_PREFIX "%-8s%s\n", label, shown);
}

/* Takes over `heading`. */
static char *describe(const struct blob *bytes, char *heading)
{
	struct status_report report = { .rank_count = 0 };
	struct writer out = { 0 };

	builder_add(&out, MESSAGE_PREFIX "%s\n", heading);
	if (report_read(blob_reader(bytes), &report))
		stack_tree_write(&report, &(struct stack_tree_format){
						  LINES_MAX - 1, LINE_WIDTH,
						  add_line, &out });
	report_free(&report);
	free(heading);
	return builder_finish(&out);
}

/* Tasks that take no notice of SIGTERM stay for KillWait. */
static usec_t latest_end(const struct time_limit *limit)
{
	return limit->ends_at + LATE_END +
	       SECONDS(limit->view->step->kill_wait);
}

bool time_limit_is_reached(const struct time_limit *limit)
{
	usec_t now = clock_now();

	return limit->ends_at && now + EARLY_END >= limit->ends_at &&
	       now <= latest_end(limit);
}

/* In a batch job srun is killed within moments, so it cannot print for us. */
void time_limit_step_ended(struct time_limit *limit)
{
	char *evidence = limit->evidence;

	if (!time_limit_is_reached(limit) ||
	    limit->taken_for != limit->ends_at || limit->writer != NODE_HEAD)
		return;
	limit->evidence = NULL;
	if (evidence &&
	    poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1,
		 0) > 0)
		dprintf(STDERR_FILENO, "%.*s", PIPE_BUF, evidence);
	free(evidence);
}

void time_limit_node_done(struct time_limit *limit, uint32_t node,
			  bool was_signalled)
{
	if (node == limit->writer && !was_signalled)
		limit->writer = NODE_HEAD;
}

static void on_termination(evutil_socket_t fd, short events, void *limit)
{
	struct signalfd_siginfo signal;

	if (read(fd, &signal, sizeof(signal)) > 0)
		time_limit_step_ended(limit);
}

/* The head has all signals blocked. */
static void watch_termination(struct time_limit *limit)
{
	sigset_t wanted;
	int fd;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGTERM);
	if (!limit->termination &&
	    (fd = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC)) >= 0)
		limit->termination = watch_open(limit->view->base, fd,
						on_termination, limit);
}

static uint32_t seconds_until(usec_t time)
{
	return (uint32_t) ((time - MIN(time, clock_now())) / SECONDS(1));
}

/* Only to a file that is appended to, as Slurm does with a batch job's. */
static void hand_over(struct time_limit *limit)
{
	const struct view *view = limit->view;
	const char *host = getenv("SLURMD_NODENAME");
	uint32_t node = host ? job_find_node(view->job, host) : UINT32_MAX;
	char path[PATH_MAX] = "";
	struct stat file;

	if (node >= view->job->node_count || !view_is_listening(view, node) ||
	    fstat(STDERR_FILENO, &file) || !S_ISREG(file.st_mode) ||
	    !(fcntl(STDERR_FILENO, F_GETFL) & O_APPEND) ||
	    readlink("/proc/self/fd/2", path, sizeof(path) - 1) < 0)
		return;
	rpc_tell(view->rpc, node, CALL_LIMIT_REPORT,
		 &(struct msg_limit_report){
			 limit->evidence, path, file.st_ino,
			 seconds_until(limit->ends_at - EARLY_END),
			 seconds_until(latest_end(limit)) });
	limit->writer = node;
}

static void on_taken(void *arg, const struct blob *report)
{
	struct time_limit *limit = arg;
	char *text;

	if (limit->taken_for) {
		free(limit->evidence);
		limit->evidence = describe(
			report,
			mem_strdup(
				"the step has reached its time limit; just before that, its ranks were here:"));
		watch_termination(limit);
		hand_over(limit);
	}
	if (!limit->wants_report)
		return;
	limit->wants_report = false;
	text = describe(
		report,
		mem_printf("the step has run for %u s, and its ranks are here:",
			   limit->view->step->settings
				   .number[SETTING_REPORT_AFTER]));
	srun_print(limit->view->srun, false, text);
	free(text);
}

static void on_report_due(void *arg)
{
	struct time_limit *limit = arg;

	limit->wants_report = true;
	if (limit->view->links)
		collector_take_stacks(limit->collector, on_taken, limit);
}

static void ask(void *arg)
{
	struct time_limit *limit = arg;

	limit->is_asking = true;
	if (limit->view->links)
		srun_ask_time_left(limit->view->srun);
}

void time_limit_take_time_left(struct time_limit *limit, int seconds)
{
	const struct view *view = limit->view;
	const struct step *step = view->step;
	usec_t now = clock_now(), end, next = now + QUESTION_INTERVAL;

	if (!limit->is_asking || !view->links)
		return;
	limit->is_asking = false;
	/* It says 0 for any time after the limit. */
	if (seconds > 0 || (!seconds && !limit->job_ends_at))
		limit->job_ends_at =
			now + SECONDS(seconds) + SECONDS(step->over_time);
	end = limit->job_ends_at ? limit->job_ends_at : UINT64_MAX / 2;
	if (step->time_limit)
		end = MIN(end, view->began_at + SECONDS(step->time_limit));
	if (MAX(end, limit->ends_at) - MIN(end, limit->ends_at) > EARLY_END)
		limit->ends_at = end;

	if (limit->ends_at > now + LEAD + EARLY_END) {
		next = MIN(next, limit->ends_at - LEAD);
	} else if (limit->taken_for != limit->ends_at) {
		limit->taken_for = limit->ends_at;
		collector_take_stacks(limit->collector, on_taken, limit);
		next = now + LEAD + LATE_END;
	}
	timer_start(limit->question, next - now);
}

void time_limit_start(struct time_limit *limit)
{
	const struct view *view = limit->view;
	uint32_t after = view->step->settings.number[SETTING_REPORT_AFTER];

	if (limit->is_started || view->plan)
		return;
	limit->is_started = true;
	if (view->job->rank_count > 1)
		timer_start(limit->question, FIRST_QUESTION);
	if (after)
		timer_start(limit->report_due, SECONDS(after));
}

struct time_limit *time_limit_create(struct view *view,
				     struct collector *collector)
{
	struct time_limit *limit = mem_new(struct time_limit);

	limit->view = view;
	limit->collector = collector;
	limit->writer = NODE_HEAD;
	limit->question = timer_new(view->base, ask, limit);
	limit->report_due = timer_new(view->base, on_report_due, limit);
	return limit;
}

void time_limit_destroy(struct time_limit *limit)
{
	if (!limit)
		return;
	timer_free(limit->question);
	timer_free(limit->report_due);
	watch_close(&limit->termination);
	free(limit->evidence);
	free(limit);
}
