/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Only libpmi2 escapes a separator within a value, by doubling ';'. MPICH sends
 * service names, arguments and abort texts as they are. So a separator ends a
 * value only if the message ends there, or goes on with another key.
 */
#include "pmi/protocol/fields.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "util/text.h"

#define FIELD_NAME_MAX 64
#define REASON_MAX 200

static const char separators[] = {
	[PMI_FORM_LINE] = ' ',
	[PMI_FORM_BLOCKS] = '\n',
	[PMI_FORM_COUNTED] = ';',
};

/* The length of the "key" in "key=", or 0. */
static size_t key_len(const char *text)
{
	size_t len = 0;

	while (len < FIELD_NAME_MAX && (isalnum((unsigned char) text[len]) ||
					text[len] == '_' || text[len] == '-'))
		len++;
	return text[len] == '=' ? len : 0;
}

/* In a PMI-1 line these come last, and may hold anything. */
static bool takes_the_rest(enum pmi_form form, const char *key)
{
	return form == PMI_FORM_LINE &&
	       (!strcmp(key, "value") || !strcmp(key, "port") ||
		!strcmp(key, "message"));
}

/* Ends the value at `text`, and returns what follows it. */
static char *cut_value(enum pmi_form form, char *text)
{
	static const char block_end[] = "endcmd\n";
	char *in = text, *out = text;

	while (*in) {
		char *next = in + 1;

		if (*in != separators[form]) {
			*out++ = *in++;
			continue;
		}
		if (form == PMI_FORM_COUNTED && *next == ';') {
			*out++ = ';';
			in += 2;
			continue;
		}
		if (form == PMI_FORM_LINE)
			next += strspn(next, " ");
		if (form == PMI_FORM_BLOCKS &&
		    text_starts_with(next, block_end))
			next += strlen(block_end);
		if (!*next || key_len(next)) {
			*out = '\0';
			return next;
		}
		while (in < next)
			*out++ = *in++;
	}
	*out = '\0';
	return in;
}

static void add_pair(struct fields *fields, struct pmi_pair pair)
{
	if (powerof2(fields->count))
		fields->pairs = mem_resize(
			fields->pairs, MAX(fields->count * 2, 1), sizeof(pair));
	fields->pairs[fields->count++] = pair;
}

const char *fields_parse(struct fields *fields, enum pmi_form form, char *text)
{
	*fields = (struct fields){ 0 };
	if (form == PMI_FORM_COUNTED)
		text += PMI2_LENGTH_BYTES;
	if (form == PMI_FORM_LINE)
		text[strcspn(text, "\n")] = '\0';
	if (!text_starts_with(text, form == PMI_FORM_BLOCKS ? "mcmd=" : "cmd="))
		return "a message does not begin with its command";

	while (*text) {
		char *value = text + key_len(text);

		*value++ = '\0';
		add_pair(fields, (struct pmi_pair){ text, value });
		if (takes_the_rest(form, text))
			break;
		text = cut_value(form, value);
	}
	return NULL;
}

const char *fields_get(const struct fields *fields, const char *key)
{
	for (size_t i = 0; i < fields->count; i++)
		if (!strcmp(fields->pairs[i].key, key))
			return fields->pairs[i].value;
	return NULL;
}

struct reply reply_begin(bool is_pmi2, const char *command)
{
	struct reply reply = { .is_pmi2 = is_pmi2 };

	if (is_pmi2)
		put_raw(&reply.text, "      ", PMI2_LENGTH_BYTES);
	reply_add(&reply, "cmd", command);
	return reply;
}

void reply_add(struct reply *reply, const char *key, const char *value)
{
	const char *separator = reply->is_pmi2 ? ";" : " ";
	struct writer *out = &reply->text;

	put_raw(out, key, strlen(key));
	put_u8(out, '=');
	for (;;) {
		size_t len = strcspn(value, separator);

		put_raw(out, value, len);
		if (!value[len])
			break;
		/* MPICH reads "\ " as a space from 4.1 on. */
		put_raw(out, reply->is_pmi2 ? ";;" : "\\ ", 2);
		value += len + 1;
	}
	put_u8(out, *separator);
}

void reply_add_number(struct reply *reply, const char *key, long long number)
{
	char text[sizeof("-9223372036854775808")];

	snprintf(text, sizeof(text), "%lld", number);
	reply_add(reply, key, text);
}

void reply_add_outcome(struct reply *reply, const char *why)
{
	char word[REASON_MAX];

	reply_add(reply, "rc", why ? "-1" : "0");
	if (!why || !*why)
		return;

	/* Not all clients can read a separator back, however it is written. */
	text_escape(word, sizeof(word), why);
	for (char *next = word; *next; next++)
		if (*next == ';' || *next == '\\' ||
		    (*next == ' ' && !reply->is_pmi2))
			*next = '_';
	reply_add(reply, reply->is_pmi2 ? "errmsg" : "msg", word);
}

bool reply_can_carry(bool is_pmi2, const char *value)
{
	return strlen(value) <= PMI_VALUE_MAX &&
	       (is_pmi2 || !strchr(value, '\n'));
}

void reply_end(struct reply *reply)
{
	struct writer *out = &reply->text;
	char length[sizeof("18446744073709551615")];

	if (out->failed)
		mem_exhausted();
	if (!reply->is_pmi2) {
		out->data[out->len - 1] = '\n';
		return;
	}
	snprintf(length, sizeof(length), "%-6zu", out->len - PMI2_LENGTH_BYTES);
	memcpy(out->data, length, PMI2_LENGTH_BYTES);
}
