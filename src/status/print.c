/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/print.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/start_times.h"
#include "status/rank_set.h"
#include "status/stack_tree.h"
#include "util/bits.h"
#include "util/json.h"
#include "util/output.h"

#define STACK_LINES_MAX 40
#define USUAL_COLUMNS 120
#define LEAST_COLUMNS 80
#define LABEL_COLUMNS 12
#define GROUPS_MAX 24
#define CHILDREN_SHOWN_MAX 8
/* A rank that polls stands out from those that sleep, and the reverse. */
#define BUSY_PERCENT 5

static const char *const phase_names[PHASE_COUNT] = { "starting", "running",
						      "ending" };

static const char *const activity_names[ACTIVITY_COUNT] = {
	[ACTIVITY_NOT_STARTED] = "not started",
	[ACTIVITY_STARTED] = "not initialised",
	[ACTIVITY_HELD] = "held",
	[ACTIVITY_INITIALISED] = "initialised",
	[ACTIVITY_WAITING] = "in a fence",
	[ACTIVITY_FINALISED] = "finalised",
	[ACTIVITY_LEFT] = "program gone",
	[ACTIVITY_STOPPED] = "stopped",
	[ACTIVITY_EXITED] = "exited",
	[ACTIVITY_LOST] = "lost",
	[ACTIVITY_SILENT] = "silent",
};

static const char *kind_name(const struct step_wait *wait)
{
	return wait->kind == WAIT_LOOKUP ?
		       "lookup" :
		       proc_set_kind_name((enum proc_set_kind) wait->kind);
}

static bool has_status(const struct rank_status *rank)
{
	return rank->activity == ACTIVITY_EXITED &&
	       rank->wait_status != WAIT_STATUS_UNKNOWN;
}

static bool has_cpu(const struct rank_status *rank)
{
	return rank->activity != ACTIVITY_NOT_STARTED &&
	       rank->activity < ACTIVITY_STOPPED;
}

static char *describe_wait(const struct status_report *report,
			   const struct step_wait *wait)
{
	const struct job *job = &report->job;
	bool awaits_ranks = rank_set_count(wait->awaited, job);
	const uint8_t *named = awaits_ranks ? wait->awaited : wait->arrived;
	char *ranks = rank_set_phrase(named, job),
	     *nodes = rank_set_nodes(named, job), *text;

	if (wait->kind == WAIT_LOOKUP)
		text = mem_printf(
			"lookup by %s for %u s: nobody has published '%s'",
			ranks, wait->seconds, wait->subject);
	else if (awaits_ranks)
		text = mem_printf("%s for %u s: waits for %s on %s",
				  kind_name(wait), wait->seconds, ranks, nodes);
	else
		text = mem_printf(
			"%s for %u s: waits for %s, as %s entered it",
			kind_name(wait), wait->seconds,
			*wait->subject ? wait->subject : "the network", ranks);
	free(ranks);
	free(nodes);
	return text;
}

static char *describe_state(const struct rank_status *rank, unsigned least_cpu,
			    unsigned most_cpu)
{
	const char *name = activity_names[rank->activity];

	if (has_status(rank) && WIFSIGNALED(rank->wait_status))
		return mem_printf("exited by signal %d",
				  WTERMSIG(rank->wait_status));
	if (has_status(rank))
		return mem_printf("exited with %d",
				  WEXITSTATUS(rank->wait_status));
	if (rank->activity == ACTIVITY_SILENT)
		return mem_strdup("silent: the node does not answer");
	if (!has_cpu(rank))
		return mem_strdup(name);
	return least_cpu == most_cpu ?
		       mem_printf("%s, %u%% CPU", name, most_cpu) :
		       mem_printf("%s, %u-%u%% CPU", name, least_cpu, most_cpu);
}

static void print_rank(const struct status_report *report, uint32_t number)
{
	const struct rank_status *rank = &report->ranks[number];
	char *state =
		describe_state(rank, rank->cpu_percent, rank->cpu_percent);
	const char *node =
		report->job.node_names[report->job.rank_node[number]];

	if (rank->pid)
		print_row(number ? "" : "Ranks", "rank %u on %s, pid %u: %s",
			  number, node, rank->pid, state);
	else
		print_row(number ? "" : "Ranks", "rank %u on %s: %s", number,
			  node, state);
	free(state);
}

static bool are_alike(const struct rank_status *a, const struct rank_status *b)
{
	return a->activity == b->activity &&
	       (a->activity != ACTIVITY_EXITED ||
		a->wait_status == b->wait_status) &&
	       (!has_cpu(a) || (a->cpu_percent >= BUSY_PERCENT) ==
				       (b->cpu_percent >= BUSY_PERCENT));
}

/* `first` and all like it, which are added to `shown`. */
static void print_group(const struct status_report *report, uint32_t first,
			uint8_t *shown)
{
	const struct job *job = &report->job;
	const struct rank_status *example = &report->ranks[first];
	unsigned least = example->cpu_percent, most = least;
	uint8_t *group = rank_set_create(job);
	char *ranks, *nodes, *state;

	for (uint32_t rank = first; rank < job->rank_count; rank++) {
		if (!are_alike(example, &report->ranks[rank]))
			continue;
		bits_set(group, rank);
		bits_set(shown, rank);
		least = MIN(least, report->ranks[rank].cpu_percent);
		most = MAX(most, report->ranks[rank].cpu_percent);
	}
	ranks = rank_set_phrase(group, job);
	nodes = rank_set_nodes(group, job);
	state = describe_state(example, least, most);
	if (rank_set_count(group, job) == 1)
		print_rank(report, first);
	else
		print_row(first ? "" : "Ranks", "%s on %s: %s", ranks, nodes,
			  state);
	free(ranks);
	free(nodes);
	free(state);
	free(group);
}

static void print_groups(const struct status_report *report)
{
	const struct job *job = &report->job;
	uint8_t *shown = rank_set_create(job);
	uint32_t groups = 0, rest;

	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		/* Only the ways to exit are many. */
		if (!bits_has(shown, rank) &&
		    (report->ranks[rank].activity != ACTIVITY_EXITED ||
		     groups++ < GROUPS_MAX))
			print_group(report, rank, shown);
	if ((rest = job->rank_count - rank_set_count(shown, job)))
		print_row("", "%u more have exited in other ways; see --ranks",
			  rest);
	free(shown);
}

void report_print(const struct status_report *report, bool every_rank)
{
	const struct job *job = &report->job;
	uint32_t seconds = report->seconds;
	const char *label = "Start";

	print_row("Step", "%u.%u, %s for %u:%02u:%02u: %u rank%s on %u node%s",
		  job->job_id, job->step_id, phase_names[report->phase],
		  seconds / 3600, seconds / 60 % 60, seconds % 60,
		  job->rank_count, job->rank_count == 1 ? "" : "s",
		  job->node_count, job->node_count == 1 ? "" : "s");
	print_row("Transport", "%s", report->transport);
	for (size_t part = 0; part < START_PART_COUNT; part++) {
		if (!report->start[part].span)
			continue;
		print_row(label, "%-8s%7.0f ms on %s", start_part_names[part],
			  (double) report->start[part].span / 1000,
			  job->node_names[report->start[part].node]);
		label = "";
	}
	for (uint32_t i = 0; i < MIN(report->child_count, CHILDREN_SHOWN_MAX);
	     i++)
		print_row(i ? "" : "Spawned", "%s: %u of %s",
			  *report->children[i].step ? report->children[i].step :
						      "starting",
			  report->children[i].size,
			  report->children[i].program);
	if (report->child_count > CHILDREN_SHOWN_MAX)
		print_row("", "and %u more",
			  report->child_count - CHILDREN_SHOWN_MAX);
	for (uint32_t i = 0; i < report->wait_count; i++) {
		char *text = describe_wait(report, &report->waits[i]);

		print_row("Waiting", "%s", text);
		free(text);
	}
	for (uint32_t rank = 0; every_rank && rank < job->rank_count; rank++)
		print_rank(report, rank);
	if (!every_rank)
		print_groups(report);
}

char *report_summarise(const struct status_report *report)
{
	uint32_t silent = 0;

	for (uint32_t rank = 0; rank < report->rank_count; rank++)
		silent += report->ranks[rank].activity == ACTIVITY_SILENT;
	if (report->wait_count)
		return describe_wait(report, report->waits);
	if (silent)
		return mem_printf("%s; the nodes of %u ranks do not answer",
				  phase_names[report->phase], silent);
	return mem_printf("%s; it waits for nothing",
			  phase_names[report->phase]);
}

static void print_stack_line(void *arg, const char *label, const char *text)
{
	print_row(label, "%s", text);
}

void report_print_stacks(const struct status_report *report)
{
	struct winsize terminal = { .ws_col = USUAL_COLUMNS };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
	stack_tree_write(report,
			 &(struct stack_tree_format){
				 .lines_max = STACK_LINES_MAX,
				 .width = MAX(terminal.ws_col, LEAST_COLUMNS) -
					  LABEL_COLUMNS,
				 .write = print_stack_line });
}

static void add_ranks(struct json_object *list, const uint8_t *set,
		      const struct job *job)
{
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		if (bits_has(set, rank))
			json_add_number(list, NULL, rank);
}

static void add_rank(struct json_object *to, const struct status_report *report,
		     uint32_t number)
{
	const struct rank_status *rank = &report->ranks[number];

	json_add_number(to, "rank", number);
	json_add_text(to, "node",
		      report->job.node_names[report->job.rank_node[number]]);
	json_add_known(to, "pid", rank->pid);
	json_add_text(to, "state", activity_names[rank->activity]);
	if (has_cpu(rank))
		json_add_number(to, "cpu_percent", rank->cpu_percent);
	if (has_status(rank) && WIFSIGNALED(rank->wait_status))
		json_add_number(to, "signal", WTERMSIG(rank->wait_status));
	else if (has_status(rank))
		json_add_number(to, "exit_code",
				WEXITSTATUS(rank->wait_status));
	if (rank->stack)
		json_add_number(to, "stack", rank->stack - 1);
}

static void add_stacks(struct json_object *to,
		       const struct status_report *report)
{
	struct json_object *stacks = json_add_array(to, "stacks");
	struct json_object *places = json_add_array(to, "stack_lines");

	for (uint32_t i = 0; i < report->stack_count; i++) {
		struct json_object *names = json_add_array(stacks, NULL);
		struct json_object *lines = json_add_array(places, NULL);
		char *frames = mem_strdup(report->stacks[i]), *cursor = frames,
		     *frame;

		while ((frame = strsep(&cursor, "\n"))) {
			json_add_text(names, NULL, strsep(&frame, "\t"));
			json_add_text(lines, NULL, frame);
		}
		free(frames);
	}
}

static void add_threads(struct json_object *list,
			const struct status_report *report)
{
	for (uint32_t i = 0; i < report->thread_count; i++) {
		const struct thread_group *group = &report->threads[i];
		struct json_object *item = json_add_object(list, NULL);

		json_add_number(item, "rank", group->rank);
		json_add_number(item, "pid", group->pid);
		if (group->worker)
			json_add_number(item, "worker", group->worker - 1);
		json_add_bool(item, "main", group->role != THREAD_OTHER);
		json_add_number(item, "count", group->count);
		json_add_number(item, "stack", group->stack - 1);
	}
}

static void add_waits(struct json_object *list,
		      const struct status_report *report)
{
	for (uint32_t i = 0; i < report->wait_count; i++) {
		const struct step_wait *wait = &report->waits[i];
		struct json_object *item = json_add_object(list, NULL);

		json_add_text(item, "kind", kind_name(wait));
		json_add_text(item, "subject",
			      *wait->subject ? wait->subject : NULL);
		json_add_number(item, "seconds", wait->seconds);
		add_ranks(json_add_array(item, "entered"), wait->arrived,
			  &report->job);
		add_ranks(json_add_array(item, "waits_for"), wait->awaited,
			  &report->job);
	}
}

void report_print_json(const struct status_report *report)
{
	const struct job *job = &report->job;
	struct json_object *all = json_start(), *list;

	json_add_step(all, "step", job->job_id, job->step_id);
	json_add_number(all, "seconds", report->seconds);
	json_add_text(all, "phase", phase_names[report->phase]);
	json_add_text(all, "transport", report->transport);
	start_times_add_json(json_add_object(all, "start"), report->start, job);
	list = json_add_array(all, "children");
	for (uint32_t i = 0; i < report->child_count; i++) {
		const struct spawned_job *child = &report->children[i];
		struct json_object *item = json_add_object(list, NULL);

		json_add_text(item, "step", *child->step ? child->step : NULL);
		json_add_text(item, "program", child->program);
		json_add_number(item, "size", child->size);
	}
	add_waits(json_add_array(all, "waits"), report);
	add_stacks(all, report);
	add_threads(json_add_array(all, "threads"), report);
	json_add_number(all, "threads_left_out", report->gaps.thread_count);
	json_add_number(all, "processes_left_out", report->gaps.process_count);
	list = json_add_array(all, "ranks");
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		add_rank(json_add_object(list, NULL), report, rank);
	json_print(all);
}
