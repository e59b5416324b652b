/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/multi_prog.h"

#include <ctype.h>
#include <string.h>

#include "util/mem.h"
#include "util/text.h"

struct assignment {
	uint32_t rank_count;
	uint32_t *rank_app;
	/* For each rank, itself if it is free, else a later rank to try. */
	uint32_t *next_free;
};

/* Shortens the paths that it walks, so that overlapping lines stay cheap. */
static uint32_t first_free(struct assignment *ranks, uint32_t rank)
{
	uint32_t *next = ranks->next_free;

	while (next[rank] != rank) {
		next[rank] = next[next[rank]];
		rank = next[rank];
	}
	return rank;
}

static bool assign_range(struct assignment *ranks, const char *range,
			 uint32_t app)
{
	unsigned long first = 0, last = ranks->rank_count;
	bool assigned = false;
	char *end;

	if (isdigit((unsigned char) *range)) {
		first = strtoul(range, &end, 10);
		last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;
	} else if (*range != '*') {
		return false;
	}
	for (uint32_t rank = first_free(
		     ranks, (uint32_t) MIN(first, ranks->rank_count));
	     rank <= last && rank < ranks->rank_count;
	     rank = first_free(ranks, rank)) {
		ranks->rank_app[rank] = app;
		ranks->next_free[rank] = rank + 1;
		assigned = true;
	}
	return assigned;
}

char **multi_prog_read(const char *text, uint32_t rank_count,
		       uint32_t *rank_app, uint32_t *app_count)
{
	struct assignment ranks = {
		.rank_count = rank_count,
		.rank_app = rank_app,
		.next_free =
			mem_alloc((size_t) rank_count + 1, sizeof(uint32_t)),
	};
	char **commands = mem_alloc(rank_count, sizeof(*commands));
	char *copy = mem_strdup(text), *cursor = copy, *line;

	for (uint32_t rank = 0; rank <= rank_count; rank++)
		ranks.next_free[rank] = rank;
	/* A backslash continues a line. */
	for (char *at = copy; (at = strstr(at, "\\\n"));)
		memset(at, ' ', 2);

	*app_count = 0;
	while ((line = strsep(&cursor, "\n"))) {
		char *command = text_trim(line), *range;
		char *list = strsep(&command, " \t");
		bool assigned = false;

		if (*list == '#' || !command)
			continue;
		while ((range = strsep(&list, ",")))
			assigned |= assign_range(&ranks, range, *app_count);
		if (assigned)
			commands[(*app_count)++] =
				mem_strdup(text_trim(command));
	}
	free(copy);
	free(ranks.next_free);
	return commands;
}
