/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/stack_text.h"

#include <string.h>

#include "util/builder.h"
#include "util/text.h"

#define SEPARATOR " > "

struct frame {
	char *text;
	bool has_line, is_left_out;
};

static bool is_library_call(const char *frame)
{
	return text_starts_with(frame, "MPI_") ||
	       text_starts_with(frame, "PMIx_");
}

/* At main(), or else at the first frame that has a line. */
static char *find_start(char *lines)
{
	char *start = strstr(lines, "\nmain\n"), *tab = strchr(lines, '\t');

	if (!start)
		start = strstr(lines, "\nmain\t");
	if (!start && tab)
		start = memrchr(lines, '\n', (size_t) (tab - lines));
	return (start ? start : lines) + 1;
}

char *stack_text_trim(const char *stack)
{
	char *lines = mem_printf("\n%s\n", stack), *start = find_start(lines),
	     *end, *frames;

	for (end = start; *end && !is_library_call(end);)
		end = strchr(end, '\n') + 1;
	if (*end)
		strchr(end, '\n')[1] = '\0';
	frames = mem_strdup(start);
	free(lines);
	return frames;
}

static bool has_any(const char *frames, const char *const *words)
{
	while (*words && !strstr(frames, *words))
		words++;
	return *words;
}

bool stack_text_has_lines(const char *frames)
{
	return strchr(frames, '\t');
}

bool stack_text_waits_for_peer(const char *frames)
{
	static const char *const words[] = { "mutex_lock",    "rwlock_",
					     "lll_lock_wait", "MPI_",
					     "PMIx_",	      NULL };

	return has_any(frames, words);
}

bool stack_text_is_idle(const char *frames)
{
	static const char *const words[] = { "poll",	"select",     "cond_",
					     "sem_",	"sleep",      "wait",
					     "accept",	"sigsuspend", "pause",
					     "syscall", "gomp",	      "read\n",
					     NULL };

	return has_any(frames, words);
}

static char *join(const struct frame *frames, size_t count)
{
	struct writer out = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!frames[i].is_left_out || !i || !frames[i - 1].is_left_out)
			builder_add(&out, "%s%s", i ? SEPARATOR : "",
				    frames[i].is_left_out ? "..." :
							    frames[i].text);
	return builder_finish(&out);
}

/*
 * The last frame with a line stays to the end, since there the user's own code
 * waits; or else the innermost.
 */
static unsigned worth(const struct frame *frames, size_t count, size_t index)
{
	size_t last = count;

	while (last && !frames[last - 1].has_line)
		last--;
	if (index + 1 == (last ? last : count))
		return 5;
	if (!index && frames[index].has_line)
		return 4;
	if (index + 1 == count || (last && index == last))
		return *frames[index].text == '(' ? 1 : 3;
	return frames[index].has_line ? 2 : *frames[index].text != '(';
}

char *stack_text_format(const char *text, size_t len, size_t width)
{
	struct frame *frames = mem_alloc(len + 1, sizeof(*frames));
	size_t count = 0, least;
	char *line;

	if (text_starts_with(text, STACK_MISSING))
		width = SIZE_MAX;
	for (const char *at = text; at < text + len;
	     at = strchr(at, '\n') + 1) {
		int name_len = (int) strcspn(at, "\t\n");
		const char *place = at + name_len + 1;

		frames[count].has_line = at[name_len] == '\t';
		frames[count].text =
			frames[count].has_line ?
				mem_printf("%.*s (%.*s)", name_len, at,
					   (int) strcspn(place, "\n"), place) :
				mem_printf("%.*s", name_len, at);
		count++;
	}
	for (size_t shown = count;
	     strlen(line = join(frames, count)) > width && shown > 1; shown--) {
		free(line);
		for (least = 0; frames[least].is_left_out;)
			least++;
		for (size_t i = least; i < count; i++)
			if (!frames[i].is_left_out &&
			    worth(frames, count, i) <
				    worth(frames, count, least))
				least = i;
		frames[least].is_left_out = true;
	}
	while (count)
		free(frames[--count].text);
	free(frames);
	return line;
}
