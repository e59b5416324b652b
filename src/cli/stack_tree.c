/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stack_tree.h"

#include <string.h>

#include "cli/output.h"
#include "cli/rank_set.h"
#include "util/bits.h"
#include "util/builder.h"
#include "util/text.h"

#define LINES_MAX 60
#define DEPTH_MAX 32

struct branch {
	/* Its frames, each with a newline after it. */
	char *frames;
	uint16_t stack;
};

struct tree {
	const struct status_report *report;
	unsigned lines;
};

static bool is_library_call(const char *frame)
{
	return text_starts_with(frame, "MPI_") ||
	       text_starts_with(frame, "PMIx_");
}

/* From main() to the first call of MPI or PMIx, within which ranks that poll
 * all differ. */
static char *trim(const char *stack)
{
	char *lines = mem_printf("\n%s\n", stack),
	     *start = strstr(lines, "\nmain\n"), *end, *frames;

	start = (start ? start : lines) + 1;
	for (end = start; *end && !is_library_call(end);)
		end = strchr(end, '\n') + 1;
	if (*end)
		strchr(end, '\n')[1] = '\0';
	frames = mem_strdup(start);
	free(lines);
	return frames;
}

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct branch *) a)->frames,
		      ((const struct branch *) b)->frames);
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

static void print_line(struct tree *tree, const struct branch *branches,
		       size_t count, size_t from, size_t to, int depth)
{
	const struct status_report *report = tree->report;
	uint8_t *set = rank_set_create(&report->job);
	bool is_ours[STACKS_MAX + 1] = { false };
	struct writer calls = { 0 };
	char *ranks, *text;

	for (size_t i = 0; i < count; i++)
		is_ours[branches[i].stack] = true;
	for (uint32_t rank = 0; rank < report->rank_count; rank++)
		if (is_ours[report->ranks[rank].stack])
			bits_set(set, rank);
	for (const char *frame = branches->frames + from;
	     frame < branches->frames + to; frame = strchr(frame, '\n') + 1)
		builder_add(&calls, "%s%.*s", calls.len ? " > " : "",
			    (int) strcspn(frame, "\n"), frame);
	ranks = rank_set_phrase(set, &report->job);
	text = builder_finish(&calls);
	print_row(tree->lines ? "" : "Stacks", "%*s%s: %s", 2 * depth, "",
		  ranks, text);
	free(text);
	free(ranks);
	free(set);
}

/* They are sorted, and alike up to `from`. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static void print_branches(struct tree *tree, const struct branch *branches,
			   size_t count, size_t from, int depth)
{
	for (size_t first = 0, end; first < count; first = end) {
		const char *frames = branches[first].frames;
		size_t to;

		for (end = first + 1;
		     end < count &&
		     common_len(frames, branches[end].frames) > from;)
			end++;
		if ((to = common_len(frames, branches[end - 1].frames)) == from)
			continue;
		if (tree->lines < LINES_MAX)
			print_line(tree, branches + first, end - first, from,
				   to, depth);
		tree->lines++;
		if (depth < DEPTH_MAX)
			print_branches(tree, branches + first, end - first, to,
				       depth + 1);
	}
}

void stack_tree_print(const struct status_report *report)
{
	struct branch *branches =
		mem_alloc(report->stack_count, sizeof(*branches));
	struct tree tree = { report, 0 };

	for (uint32_t i = 0; i < report->stack_count; i++)
		branches[i] = (struct branch){ trim(report->stacks[i]),
					       (uint16_t) (i + 1) };
	qsort(branches, report->stack_count, sizeof(*branches), compare);
	print_branches(&tree, branches, report->stack_count, 0, 0);
	if (tree.lines > LINES_MAX)
		print_row("", "and %u more branches; see --json",
			  tree.lines - LINES_MAX);
	for (uint32_t i = 0; i < report->stack_count; i++)
		free(branches[i].frames);
	free(branches);
}
