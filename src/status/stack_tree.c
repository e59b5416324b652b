/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/stack_tree.h"

#include <ctype.h>
#include <string.h>

#include "status/rank_set.h"
#include "status/stack_text.h"
#include "util/bits.h"

#define DEPTH_MAX 16
#define TEXT_WIDTH_MIN 40
/* For what is left out of each tree, and of the report. */
#define NOTE_LINES 5

struct branch {
	/* From stack_text_trim(). */
	char *frames;
	uint16_t stack;
	/* Its threads in the tree at hand. */
	uint32_t weight;
};

/* Sorted branches that have frames in common up to `end`. */
struct fork {
	const struct branch *first;
	size_t count, end;
	uint32_t weight;
};

struct tree {
	const struct status_report *report;
	const struct stack_tree_format *format;
	/* By stack, from 0. */
	struct branch *branches;
	/* A launcher's workers take the place of the ranks. */
	bool has_workers;
	/* The threads that the tree at hand shows, and its label until used. */
	struct thread_group *members;
	uint32_t member_count;
	const char *label;
	unsigned lines_left, branches_left_out;
};

/* Takes over `text`. */
static void write_line(struct tree *tree, char *text)
{
	tree->format->write(tree->format->arg, tree->label, text);
	tree->label = "";
	free(text);
}

static char *name_workers(const struct tree *tree, const bool *is_ours)
{
	const struct job *job = &tree->report->job;
	const struct thread_group *last = NULL;
	struct job numbers = { .rank_count = 0 };
	char *phrase, *text;
	uint8_t *set;

	for (uint32_t i = 0; i < tree->member_count; i++)
		numbers.rank_count =
			MAX(numbers.rank_count, tree->members[i].worker);
	set = rank_set_create(&numbers);
	for (const struct thread_group *one = tree->members;
	     one < tree->members + tree->member_count; one++)
		if (is_ours[one->stack] && one->worker)
			bits_set(set, (last = one)->worker - 1);
	phrase = rank_set_phrase(set, &numbers);
	for (char *letter = strstr(phrase, "rank"),
		  *end = letter + strlen("rank");
	     letter < end; letter++)
		*letter = (char) toupper(*letter);
	if (last && rank_set_count(set, &numbers) == 1)
		text = mem_printf("%s on %s, pid %u", phrase,
				  job->node_names[job->rank_node[last->rank]],
				  last->pid);
	else
		text = mem_strdup(phrase);
	free(phrase);
	free(set);
	return text;
}

static char *name_members(const struct tree *tree, const struct fork *fork)
{
	const struct job *job = &tree->report->job;
	uint8_t *set = rank_set_create(job);
	bool is_ours[STACKS_MAX + 1] = { false },
				  all_workers = tree->has_workers;
	char *text;

	for (size_t i = 0; i < fork->count; i++)
		is_ours[fork->first[i].stack] = true;
	for (uint32_t i = 0; i < tree->member_count; i++) {
		if (is_ours[tree->members[i].stack]) {
			bits_set(set, tree->members[i].rank);
			all_workers &= tree->members[i].worker > 0;
		}
	}
	text = all_workers ? name_workers(tree, is_ours) :
			     rank_set_phrase(set, job);
	free(set);
	return text;
}

static void write_fork(struct tree *tree, const struct fork *fork, size_t from,
		       int depth)
{
	char *who = name_members(tree, fork), *calls;
	size_t used = 2 * (size_t) depth + strlen(who) + strlen(": ");

	calls = stack_text_format(
		fork->first->frames + from, fork->end - from,
		MAX(tree->format->width, used + TEXT_WIDTH_MIN) - used);
	write_line(tree, mem_printf("%*s%s: %s", 2 * depth, "", who, calls));
	free(calls);
	free(who);
}

/* In bytes, of the whole frames that both start with. */
static size_t common_len(const char *a, const char *b)
{
	size_t len = 0;

	for (size_t i = 0; a[i] && a[i] == b[i]; i++)
		if (a[i] == '\n')
			len = i + 1;
	return len;
}

static int by_frames(const void *a, const void *b)
{
	return strcmp(((const struct branch *) a)->frames,
		      ((const struct branch *) b)->frames);
}

static int by_weight(const void *left, const void *right)
{
	const struct fork *a = left, *b = right;

	return a->weight != b->weight ?
		       (a->weight > b->weight) - (a->weight < b->weight) :
		       by_frames(a->first, b->first);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static void write_forks(struct tree *tree, const struct fork *parent, int depth)
{
	const struct branch *next = parent->first, *end = next + parent->count;
	struct fork *forks = mem_alloc(parent->count, sizeof(*forks));
	size_t count = 0;

	while (next < end) {
		struct fork fork = { .first = next };

		do
			fork.weight += next++->weight;
		while (next < end && common_len(fork.first->frames,
						next->frames) > parent->end);
		fork.count = (size_t) (next - fork.first);
		fork.end = common_len(fork.first->frames, next[-1].frames);
		if (fork.end > parent->end)
			forks[count++] = fork;
	}
	qsort(forks, count, sizeof(*forks), by_weight);
	for (size_t i = 0; i < count; i++) {
		unsigned kept;

		if (!tree->lines_left) {
			tree->branches_left_out++;
			continue;
		}
		write_fork(tree, &forks[i], parent->end, depth);
		/* Each later branch gets a line before this one's details do.
		 */
		tree->lines_left--;
		kept = (unsigned) MIN(count - 1 - i, tree->lines_left);
		tree->lines_left -= kept;
		if (depth < DEPTH_MAX)
			write_forks(tree, &forks[i], depth + 1);
		tree->lines_left += kept;
	}
	free(forks);
}

static void write_tree(struct tree *tree, const char *label)
{
	struct branch *used =
		mem_alloc(tree->report->stack_count, sizeof(*used));
	struct fork root = { .first = used };

	for (uint32_t i = 0; i < tree->member_count; i++)
		tree->branches[tree->members[i].stack - 1].weight +=
			tree->members[i].count;
	for (uint32_t i = 0; i < tree->report->stack_count; i++) {
		if (tree->branches[i].weight)
			used[root.count++] = tree->branches[i];
		tree->branches[i].weight = 0;
	}
	qsort(used, root.count, sizeof(*used), by_frames);
	tree->label = label;
	tree->branches_left_out = 0;
	write_forks(tree, &root, 0);
	if (tree->branches_left_out)
		write_line(
			tree,
			mem_printf(
				"and %u more branches; see `pmix-fab status --stacks --json`",
				tree->branches_left_out));
	tree->member_count = 0;
	free(used);
}

static void add_ranks(struct tree *tree)
{
	const struct status_report *report = tree->report;

	for (uint32_t rank = 0; rank < report->rank_count; rank++)
		if (report->ranks[rank].stack)
			tree->members[tree->member_count++] =
				(struct thread_group){
					.rank = rank,
					.count = 1,
					.stack = report->ranks[rank].stack
				};
}

/* By stack, from 0: how many ranks have such a thread. They come by node. */
static uint32_t *count_ranks(const struct status_report *report)
{
	uint32_t *counts = mem_alloc(report->stack_count, sizeof(*counts));
	uint32_t *last = mem_alloc(report->stack_count, sizeof(*last));

	for (uint32_t i = 0; i < report->thread_count; i++) {
		const struct thread_group *group = &report->threads[i];

		counts[group->stack - 1] +=
			last[group->stack - 1] != group->rank + 1;
		last[group->stack - 1] = group->rank + 1;
	}
	free(last);
	return counts;
}

/* A lock that every rank waits for is no less a deadlock. */
static bool is_routine(const char *frames, const struct thread_group *group,
		       bool is_everywhere)
{
	if (stack_text_waits_for_peer(frames))
		return false;
	if (stack_text_has_lines(frames))
		return is_everywhere && group->count > 1;
	return is_everywhere || stack_text_is_idle(frames);
}

/* Returns how many threads it has folded away. */
static uint32_t add_other_threads(struct tree *tree)
{
	const struct status_report *report = tree->report;
	uint32_t *counts = count_ranks(report), running = 0, folded = 0;

	for (uint32_t rank = 0; rank < report->rank_count; rank++)
		running += report->ranks[rank].stack > 0;
	for (uint32_t i = 0; i < report->thread_count; i++) {
		const struct thread_group *group = &report->threads[i];

		if (group->role == THREAD_WORKER)
			continue;
		if (is_routine(tree->branches[group->stack - 1].frames, group,
			       counts[group->stack - 1] >= running))
			folded += group->count;
		else
			tree->members[tree->member_count++] = *group;
	}
	free(counts);
	return folded;
}

static void write_notes(struct tree *tree, uint32_t folded)
{
	const struct stack_gaps *gaps = &tree->report->gaps;

	if (folded)
		write_line(
			tree,
			mem_printf(
				"%u threads that are idle or alike in all ranks are not shown",
				folded));
	tree->label = "Note";
	if (gaps->process_count || gaps->thread_count)
		write_line(
			tree,
			mem_printf(
				"%u processes and %u more threads were left out, for lack of time or room",
				gaps->process_count, gaps->thread_count));
	if (gaps->lacks_py_spy)
		write_line(
			tree,
			mem_strdup(
				"with py-spy on the job's PATH (for a container, the site's), this would show Python's own lines"));
	else if (gaps->py_spy_failed)
		write_line(
			tree,
			mem_strdup(
				"py-spy could not read some processes: it took too long, or is older than their Python"));
}

void stack_tree_write(const struct status_report *report,
		      const struct stack_tree_format *format)
{
	struct tree tree = {
		.report = report,
		.format = format,
		.branches =
			mem_alloc(report->stack_count, sizeof(*tree.branches)),
		.members = mem_alloc((size_t) report->rank_count +
					     report->thread_count,
				     sizeof(*tree.members)),
		.lines_left = (format->lines_max - NOTE_LINES) * 2 / 3,
	};
	uint32_t folded;

	for (uint32_t i = 0; i < report->stack_count; i++)
		tree.branches[i] =
			(struct branch){ stack_text_trim(report->stacks[i]),
					 (uint16_t) (i + 1), 0 };
	for (uint32_t i = 0; i < report->thread_count; i++)
		if (report->threads[i].role == THREAD_WORKER)
			tree.members[tree.member_count++] = report->threads[i];
	if (!(tree.has_workers = tree.member_count))
		add_ranks(&tree);
	write_tree(&tree, "Stacks");

	tree.lines_left += (format->lines_max - NOTE_LINES) / 3;
	folded = add_other_threads(&tree);
	if (tree.has_workers)
		add_ranks(&tree);
	write_tree(&tree, "Others");
	write_notes(&tree, folded);

	for (uint32_t i = 0; i < report->stack_count; i++)
		free(tree.branches[i].frames);
	free(tree.branches);
	free(tree.members);
}
