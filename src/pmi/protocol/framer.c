/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looks at each byte once, however the input is cut. */
#include "pmi/protocol/framer.h"

#include <ctype.h>
#include <string.h>

#include "pmi/protocol/types.h"
#include "util/text.h"

void framer_clear(struct framer *framer)
{
	free(framer->text.data);
	*framer = (struct framer){ .form = framer->form };
}

/* Keeps a NUL behind the text. */
static void append(struct framer *framer, struct reader *in, size_t len)
{
	put_raw(&framer->text, get_raw(in, len), len);
	put_u8(&framer->text, 0);
	if (framer->text.failed)
		mem_exhausted();
	framer->text.len--;
}

/* The length is padded with spaces: MPICH's in front, libpmi2's behind. */
static const char *read_length(struct framer *framer)
{
	const char *text = (const char *) framer->text.data;
	char *end;
	long len = strtol(text, &end, 10);

	if (len <= 0 || end + strspn(end, " ") != text + PMI2_LENGTH_BYTES)
		return "a message has no valid length";
	if (len > PMI_MESSAGE_MAX)
		return "a message is longer than 512 KiB";
	framer->size = PMI2_LENGTH_BYTES + len;
	return NULL;
}

static bool feed_counted(struct framer *framer, struct reader *in,
			 const char **why)
{
	size_t wanted = framer->size ? framer->size : PMI2_LENGTH_BYTES;

	append(framer, in, MIN(in->left, wanted - framer->text.len));
	if (framer->text.len < wanted)
		return false;
	if (framer->size)
		return true;
	*why = read_length(framer);
	return false;
}

/* A spawn has a block for each command, and gets one answer for all. */
static bool ends_spawn(struct framer *framer, const char *line)
{
	static const char total[] = "totspawns=";

	if (text_starts_with(line, total))
		framer->blocks_due = strtoul(line + strlen(total), NULL, 10);
	return !strcmp(line, "endcmd\n") &&
	       ++framer->blocks >= framer->blocks_due;
}

static bool feed_line(struct framer *framer, struct reader *in,
		      const char **why)
{
	const uint8_t *newline = memchr(in->next, '\n', in->left);
	size_t len = newline ? (size_t) (newline + 1 - in->next) : in->left;
	size_t start = framer->line_start;

	if (framer->text.len - start + len > PMI_LINE_MAX) {
		*why = "a line is longer than 64 KiB";
		return false;
	}
	if (framer->text.len + len > PMI_MESSAGE_MAX) {
		*why = "a spawn request is longer than 512 KiB";
		return false;
	}
	append(framer, in, len);
	if (!newline)
		return false;
	framer->line_start = framer->text.len;
	return framer->form == PMI_FORM_LINE ||
	       ends_spawn(framer, (const char *) framer->text.data + start);
}

static const char *choose_form(struct framer *framer, uint8_t first)
{
	if (first == 'c')
		framer->form = PMI_FORM_LINE;
	else if (first == 'm')
		framer->form = PMI_FORM_BLOCKS;
	else if (first == ' ' || isdigit(first))
		framer->form = PMI_FORM_COUNTED;
	else
		return "a message is neither PMI-1 nor PMI-2";
	return NULL;
}

char *framer_feed(struct framer *framer, struct reader *in, const char **why)
{
	bool complete = false;
	char *text;

	*why = NULL;
	if (in->left && !framer->text.len)
		*why = choose_form(framer, in->next[0]);
	while (in->left && !complete && !*why)
		complete = framer->form == PMI_FORM_COUNTED ?
				   feed_counted(framer, in, why) :
				   feed_line(framer, in, why);
	if (!complete)
		return NULL;

	text = (char *) framer->text.data;
	if (strlen(text) != framer->text.len) {
		*why = "a message holds a NUL byte";
		return NULL;
	}
	framer->text.data = NULL;
	framer_clear(framer);
	return text;
}
