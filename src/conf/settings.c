/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading a setting's value as people type it. */
#include "conf/settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/macros.h"
#include "util/text.h"

#define SHOWN_VALUE_BYTES 128
#define ALLOWED_BYTES 128

static const char *const words_for_no[] = { "no",   "n", "false", "off",
					    "down", "0", NULL };
static const char *const words_for_yes[] = { "yes", "y", "true", "on",
					     "up",  "1", NULL };

static bool find_word(const char *const *words, const char *text,
		      uint32_t *index)
{
	for (uint32_t i = 0; words[i]; i++) {
		if (!strcasecmp(words[i], text)) {
			*index = i;
			return true;
		}
	}
	return false;
}

static bool parse_switch(const char *text, uint32_t *number)
{
	uint32_t index;

	*number = find_word(words_for_yes, text, &index);
	return *number || find_word(words_for_no, text, &index);
}

static bool parse_number(const struct setting *setting, const char *text,
			 uint32_t *number)
{
	unsigned long long parsed;
	char *end;

	if (!isdigit((unsigned char) *text))
		return false;
	errno = 0;
	parsed = strtoull(text, &end, 10);
	*number = (uint32_t) parsed;
	return !errno && !*end && parsed >= setting->least &&
	       parsed <= setting->most;
}

/* Stock mpi/pmix takes the number at the start, and else its default. */
static uint32_t parse_timeout(const struct setting *setting, const char *text)
{
	long long seconds = strtoll(text, NULL, 10);

	if (seconds <= 0)
		seconds = strtoll(setting->fallback, NULL, 10);
	return (uint32_t) MIN(seconds, (long long) setting->most);
}

char *setting_next_variable(char **cursor)
{
	char *item;

	while ((item = strsep(cursor, ";"))) {
		item = text_trim(item);
		if (*item)
			return item;
	}
	return NULL;
}

/* To the loader, an empty or relative one is the current directory's. */
static bool check_paths(const char *text)
{
	while (*text == '/') {
		text += strcspn(text, ":;");
		if (!*text)
			return true;
		if (*text == ';' || isspace((unsigned char) text[-1]))
			return false;
		text++;
	}
	return false;
}

static bool parse_value(enum setting_id id, struct setting_value *value)
{
	const struct setting *setting = &setting_table[id];

	if (id == SETTING_TIMEOUT) {
		value->number = parse_timeout(setting, value->text);
		return true;
	}
	switch (setting->type) {
	case SETTING_IS_PATHS:
		return check_paths(value->text);
	case SETTING_IS_SWITCH:
		/* Stock mpi/pmix passes over a word that it does not know. */
		return parse_switch(value->text, &value->number) ||
		       (setting->stock &&
			parse_switch(setting->fallback ? setting->fallback :
							 "no",
				     &value->number));
	case SETTING_IS_NUMBER:
		/* A level in stock, but people take it for a switch. */
		if (id == SETTING_DEBUG &&
		    parse_switch(value->text, &value->number))
			return true;
		return parse_number(setting, value->text, &value->number);
	case SETTING_IS_CHOICE:
		return find_word(setting->choices, value->text, &value->number);
	default:
		return true;
	}
}

static const char *allowed_values(const struct setting *setting,
				  char room[ALLOWED_BYTES])
{
	size_t len = 0;

	switch (setting->type) {
	case SETTING_IS_PATHS:
		return "directories that start with /, with only : between several";
	case SETTING_IS_SWITCH:
		return "yes or no";
	case SETTING_IS_NUMBER:
		(void) snprintf(room, ALLOWED_BYTES,
				"a whole number from %u to %u", setting->least,
				setting->most);
		return room;
	default:
		for (const char *const *word = setting->choices; *word; word++)
			len += (size_t) snprintf(room + len,
						 ALLOWED_BYTES - len, "%s%s",
						 !len	 ? "" :
						 word[1] ? ", " :
							   " or ",
						 *word);
		return room;
	}
}

static char *unquote(char *text)
{
	size_t len = strlen(text);

	if (len < 2 || !strchr("\"'", text[0]) || text[len - 1] != text[0])
		return text;
	text[len - 1] = '\0';
	return text_trim(text + 1);
}

/* False if it is too long. */
static bool take_text(const char *typed, struct setting_value *value)
{
	size_t len = typed ? strlen(typed) : 0;
	const char *core;

	if (len >= sizeof(value->text))
		return false;
	memcpy(value->text, len ? typed : "", len + 1);
	core = unquote(text_trim(value->text));
	memmove(value->text, core, strlen(core) + 1);
	return true;
}

bool setting_parse(enum setting_id id, const char *name, const char *typed,
		   struct setting_value *value, char error[SETTING_ERROR_BYTES])
{
	const struct setting *setting = &setting_table[id];
	char shown[SHOWN_VALUE_BYTES], room[ALLOWED_BYTES];

	value->number = 0;
	if (!take_text(typed, value)) {
		(void) snprintf(error, SETTING_ERROR_BYTES,
				"%s is too long: the limit is %d bytes", name,
				SETTING_TEXT_MAX - 1);
		return false;
	}
	if (!value->text[0])
		take_text(setting->fallback, value);
	if (!value->text[0] || parse_value(id, value) ||
	    id >= SETTING_FIRST_IGNORED)
		return true;

	text_escape(shown, sizeof(shown), value->text);
	(void) snprintf(error, SETTING_ERROR_BYTES,
			"%s=%s is not valid: use %s", name, shown,
			allowed_values(setting, room));
	return false;
}

bool setting_resolve(enum setting_id id, const char *from_conf,
		     const char *from_environment, struct setting_value *value,
		     char error[SETTING_ERROR_BYTES])
{
	const struct setting *setting = &setting_table[id];

	if (!take_text(from_environment, value) || value->text[0])
		return setting_parse(id, setting->variable, from_environment,
				     value, error);
	return setting_parse(id, setting->key, from_conf, value, error);
}
