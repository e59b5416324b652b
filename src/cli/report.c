/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "cli/output.h"
#include "cli/rank_set.h"
#include "util/bits.h"

#define GROUPS_MAX 24
#define CHILDREN_SHOWN_MAX 8
/* A rank that polls stands out from those that sleep, and the reverse. */
#define BUSY_PERCENT 5

static const char *const phase_names[PHASE_COUNT] = { "starting", "running",
						      "ending" };

static const char *const sight_names[SIGHT_COUNT] = {
	[SIGHT_NOT_STARTED] = "not started",
	[SIGHT_STARTED] = "not initialised",
	[SIGHT_HELD] = "held",
	[SIGHT_INITIALISED] = "initialised",
	[SIGHT_WAITING] = "in a fence",
	[SIGHT_FINALISED] = "finalised",
	[SIGHT_LEFT] = "program gone",
	[SIGHT_STOPPED] = "stopped",
	[SIGHT_EXITED] = "exited",
	[SIGHT_LOST] = "lost",
	[SIGHT_SILENT] = "silent",
};

static const char *kind_name(const struct step_wait *wait)
{
	return wait->kind == WAIT_LOOKUP ?
		       "lookup" :
		       party_kind_name((enum party_kind) wait->kind);
}

static bool has_status(const struct rank_sight *rank)
{
	return rank->sight == SIGHT_EXITED &&
	       rank->wait_status != WAIT_STATUS_UNKNOWN;
}

static bool has_cpu(const struct rank_sight *rank)
{
	return rank->sight != SIGHT_NOT_STARTED && rank->sight < SIGHT_STOPPED;
}

static void print_wait(const struct status_report *report,
		       const struct step_wait *wait)
{
	const struct job *job = &report->job;
	bool awaits_ranks = rank_set_count(wait->awaited, job);
	const uint8_t *named = awaits_ranks ? wait->awaited : wait->arrived;
	char *ranks = rank_set_phrase(named, job),
	     *nodes = rank_set_nodes(named, job);

	if (wait->kind == WAIT_LOOKUP)
		print_row("Waiting",
			  "lookup by %s for %u s: nobody has published '%s'",
			  ranks, wait->seconds, wait->subject);
	else if (awaits_ranks)
		print_row("Waiting", "%s for %u s: waits for %s on %s",
			  kind_name(wait), wait->seconds, ranks, nodes);
	else
		print_row("Waiting",
			  "%s for %u s: waits for %s, as %s entered it",
			  kind_name(wait), wait->seconds,
			  *wait->subject ? wait->subject : "the network",
			  ranks);
	free(ranks);
	free(nodes);
}

static char *describe_state(const struct rank_sight *rank, unsigned least_cpu,
			    unsigned most_cpu)
{
	const char *name = sight_names[rank->sight];

	if (has_status(rank) && WIFSIGNALED(rank->wait_status))
		return mem_printf("exited by signal %d",
				  WTERMSIG(rank->wait_status));
	if (has_status(rank))
		return mem_printf("exited with %d",
				  WEXITSTATUS(rank->wait_status));
	if (rank->sight == SIGHT_SILENT)
		return mem_strdup("silent: the node does not answer");
	if (!has_cpu(rank))
		return mem_strdup(name);
	return least_cpu == most_cpu ?
		       mem_printf("%s, %u%% CPU", name, most_cpu) :
		       mem_printf("%s, %u-%u%% CPU", name, least_cpu, most_cpu);
}

static void print_rank(const struct status_report *report, uint32_t number)
{
	const struct rank_sight *rank = &report->ranks[number];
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

static bool are_alike(const struct rank_sight *a, const struct rank_sight *b)
{
	return a->sight == b->sight &&
	       (a->sight != SIGHT_EXITED || a->wait_status == b->wait_status) &&
	       (!has_cpu(a) || (a->cpu_percent >= BUSY_PERCENT) ==
				       (b->cpu_percent >= BUSY_PERCENT));
}

/* `first` and all like it, which are added to `shown`. */
static void print_group(const struct status_report *report, uint32_t first,
			uint8_t *shown)
{
	const struct job *job = &report->job;
	const struct rank_sight *example = &report->ranks[first];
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
		    (report->ranks[rank].sight != SIGHT_EXITED ||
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
	for (uint32_t i = 0; i < report->wait_count; i++)
		print_wait(report, &report->waits[i]);
	for (uint32_t rank = 0; every_rank && rank < job->rank_count; rank++)
		print_rank(report, rank);
	if (!every_rank)
		print_groups(report);
}

static void print_ranks_json(const char *before, const uint8_t *set,
			     const struct job *job)
{
	const char *comma = "";

	printf("%s[", before);
	for (uint32_t rank = 0; rank < job->rank_count; rank++) {
		if (bits_has(set, rank)) {
			printf("%s%u", comma, rank);
			comma = ", ";
		}
	}
	putchar(']');
}

static void print_rank_json(const struct status_report *report, uint32_t number)
{
	const struct rank_sight *rank = &report->ranks[number];

	printf("%s\n    {\"rank\": %u", number ? "," : "", number);
	json(", \"node\": ",
	     report->job.node_names[report->job.rank_node[number]]);
	if (rank->pid)
		printf(", \"pid\": %u", rank->pid);
	else
		json(", \"pid\": ", NULL);
	json(", \"state\": ", sight_names[rank->sight]);
	if (has_cpu(rank))
		printf(", \"cpu_percent\": %u", rank->cpu_percent);
	if (has_status(rank) && WIFSIGNALED(rank->wait_status))
		printf(", \"signal\": %d", WTERMSIG(rank->wait_status));
	else if (has_status(rank))
		printf(", \"exit_code\": %d", WEXITSTATUS(rank->wait_status));
	if (rank->stack)
		printf(", \"stack\": %d", rank->stack - 1);
	putchar('}');
}

static void print_stack_json(const char *before, const char *stack)
{
	char *frames = mem_strdup(stack);

	printf("%s", before);
	for (char *cursor = frames; cursor;) {
		bool is_first = cursor == frames;

		json(is_first ? "[" : ", ", strsep(&cursor, "\n"));
	}
	putchar(']');
	free(frames);
}

void report_print_json(const struct status_report *report)
{
	const struct job *job = &report->job;
	const char *comma = "";

	printf("{\n  \"step\": \"%u.%u\", \"seconds\": %u", job->job_id,
	       job->step_id, report->seconds);
	json(", \"phase\": ", phase_names[report->phase]);
	json(", \"transport\": ", report->transport);
	printf(",\n  \"start\": {");
	for (size_t part = 0; part < START_PART_COUNT; part++) {
		if (!report->start[part].span)
			continue;
		printf("%s\"%s\": {\"milliseconds\": %.1f", comma,
		       start_part_names[part],
		       (double) report->start[part].span / 1000);
		json(", \"slowest\": ",
		     job->node_names[report->start[part].node]);
		putchar('}');
		comma = ", ";
	}
	printf("},\n  \"children\": [");
	for (uint32_t i = 0; i < report->child_count; i++) {
		json(i ? ", {\"step\": " : "{\"step\": ",
		     *report->children[i].step ? report->children[i].step :
						 NULL);
		json(", \"program\": ", report->children[i].program);
		printf(", \"size\": %u}", report->children[i].size);
	}
	printf("],\n  \"waits\": [");
	for (uint32_t i = 0; i < report->wait_count; i++) {
		const struct step_wait *wait = &report->waits[i];

		json(i ? ",\n    {\"kind\": " : "\n    {\"kind\": ",
		     kind_name(wait));
		json(", \"subject\": ", *wait->subject ? wait->subject : NULL);
		printf(", \"seconds\": %u", wait->seconds);
		print_ranks_json(", \"entered\": ", wait->arrived, job);
		print_ranks_json(", \"waits_for\": ", wait->awaited, job);
		putchar('}');
	}
	printf("],\n  \"stacks\": [");
	for (uint32_t i = 0; i < report->stack_count; i++)
		print_stack_json(i ? ",\n    " : "\n    ", report->stacks[i]);
	printf("],\n  \"ranks\": [");
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		print_rank_json(report, rank);
	puts("]\n}");
}
