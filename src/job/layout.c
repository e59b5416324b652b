/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/layout.h"

#include <stdlib.h>
#include <string.h>

#include "util/builder.h"
#include "util/text.h"

#define BLANKS " \t\r"
#define WORDS_MAX 8

/* A directive, cut at its colons and commas. */
struct words {
	char text[256];
	const char *list[WORDS_MAX + 1];
};

static bool cut_up(struct words *words, const char *text)
{
	char *cursor = words->text, *word;
	size_t count = 0;

	*words = (struct words){ 0 };
	if (strlen(text) >= sizeof(words->text))
		return false;
	memcpy(words->text, text, strlen(text));
	while (count < WORDS_MAX && (word = strsep(&cursor, ":,")))
		if (*(word = text_trim(word)))
			words->list[count++] = word;
	return count && !cursor;
}

static bool is(const char *word, const char *wanted)
{
	return word && !strcasecmp(word, wanted);
}

/* LEVEL_DEFAULT if it names none. */
static enum level level_of(const char *word)
{
	static const char *const names[LEVEL_COUNT][3] = {
		[LEVEL_NONE] = { "none", "no" },
		[LEVEL_THREAD] = { "hwthread", "threads", "thread" },
		[LEVEL_CORE] = { "core", "cores" },
		[LEVEL_L1] = { "l1cache" },
		[LEVEL_L2] = { "l2cache" },
		[LEVEL_L3] = { "l3cache" },
		[LEVEL_NUMA] = { "numa", "ldoms", "ldom" },
		[LEVEL_PACKAGE] = { "package", "socket", "sockets" },
	};

	for (enum level level = LEVEL_NONE; level < LEVEL_COUNT; level++)
		for (size_t i = 0; i < ARRAY_SIZE(*names) && names[level][i];
		     i++)
			if (is(word, names[level][i]))
				return level;
	return LEVEL_DEFAULT;
}

/* 0 unless it is a count of ranks or CPUs that a node could have. */
static uint32_t count_in(const char *word)
{
	char *end;
	unsigned long count = word ? strtoul(word, &end, 10) : 0;

	return count && count <= UINT16_MAX && !*end ? (uint32_t) count : 0;
}

static bool read_pattern(struct layout *layout, const char *const *words)
{
	layout->per_node = count_in(words[0]);
	return layout->per_node && (is(words[1], "node") || is(words[1], "n"));
}

bool layout_read_pattern(struct layout *layout, const char *text)
{
	struct words words;

	return cut_up(&words, text) && read_pattern(layout, words.list) &&
	       !words.list[2];
}

bool layout_read_width(struct layout *layout, const char *text)
{
	layout->width = count_in(text);
	return layout->width;
}

static bool read_modifier(struct layout *layout, const char *word)
{
	if (!strncasecmp(word, "pe=", strlen("pe=")))
		return layout_read_width(layout, word + strlen("pe="));
	if (is(word, "nooversubscribe"))
		layout->needs_free_slots = true;
	else if (is(word, "hwtcpus") && !layout->binding)
		layout->binding = LEVEL_THREAD;
	else
		return is(word, "oversubscribe") || is(word, "corecpus") ||
		       is(word, "hwtcpus");
	return true;
}

bool layout_read_mapping(struct layout *layout, const char *text)
{
	struct words words;
	const char *const *word = words.list;

	if (!cut_up(&words, text))
		return false;
	if (is(*word, "ppr")) {
		if (!read_pattern(layout, word + 1))
			return false;
		word += 3;
	} else if (is(*word, "node") || is(*word, "slot")) {
		layout->mapping =
			is(*word++, "node") ? ORDER_CYCLE : ORDER_FILL;
	} else if (level_of(*word) > LEVEL_NONE) {
		layout->mapping = ORDER_FILL;
		layout->spread = level_of(*word++);
	}
	while (*word && read_modifier(layout, *word))
		word++;
	return !*word;
}

bool layout_read_ranking(struct layout *layout, const char *text)
{
	struct words words;

	if (!cut_up(&words, text) || words.list[1])
		return false;
	layout->ranking = is(*words.list, "node") ? ORDER_CYCLE : ORDER_FILL;
	return is(*words.list, "node") || is(*words.list, "slot");
}

bool layout_read_binding(struct layout *layout, const char *text)
{
	struct words words;
	const char *const *word = words.list;

	if (!cut_up(&words, text) || !(layout->binding = level_of(*word++)))
		return false;
	while (is(*word, "overload-allowed") || is(*word, "if-supported"))
		word++;
	return !*word;
}

enum level layout_level_of_cpu_bind(const char *text)
{
	struct words words;

	if (strstr(text, "_cpu") || strstr(text, "rank"))
		return LEVEL_CORE;
	if (strstr(text, "_ldom"))
		return LEVEL_NUMA;
	cut_up(&words, text);
	for (const char *const *word = words.list; *word; word++)
		if (level_of(*word))
			return level_of(*word);
	return LEVEL_DEFAULT;
}

/* `line` has a host, and may have :N, slots=N and max_slots=N. */
static bool read_host(char *line, const char *usual_slots, struct writer *out)
{
	char *cursor = line, *host = strsep(&cursor, BLANKS ":"), *word;
	uint32_t slots = 0, most = 0, *count = &slots;

	while ((word = strsep(&cursor, BLANKS ":="))) {
		if (is(word, "slots") || is(word, "cpu") || is(word, "count"))
			count = &slots;
		else if (is(word, "max_slots") || is(word, "max-slots"))
			count = &most;
		else if (*word && !(*count = count_in(word)))
			return false;
	}
	builder_add(out, "%s%s:", out->len ? "," : "", host);
	if (slots || most)
		builder_add(out, "%u", slots ? slots : most);
	else
		builder_add(out, "%s", usual_slots);
	return *host && !strchr(host, ',');
}

char *layout_read_hostfile(const char *text, const char *usual_slots,
			   unsigned *bad_line)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	char *copy = mem_strdup(text), *cursor = copy, *line;
	struct writer out = { 0 };
	const char *line_end = strchr(text, '\n') ? "\n" : "\r";
	bool sound = true;

	if (text_starts_with(copy, byte_order_mark))
		cursor += strlen(byte_order_mark);
	for (*bad_line = 0; sound && (line = strsep(&cursor, line_end));
	     ++*bad_line) {
		line[strcspn(line, "#")] = '\0';
		if (*(line = text_trim(line)))
			sound = read_host(line, usual_slots, &out);
	}
	free(copy);
	if (sound)
		return builder_finish(&out);
	free(out.data);
	return NULL;
}
