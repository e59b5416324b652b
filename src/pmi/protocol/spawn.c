/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Clients number the items of a list from 0 or from 1, and send its length
 * before or after them, but always send them in order. So order alone counts.
 */
#include "pmi/protocol/spawn.h"

#include <string.h>

#include "util/text.h"

/* What a protocol calls each field. The last five are followed by a number. */
struct dialect {
	const char *app_count, *app_start;
	const char *command, *process_count, *arg_count;
	const char *arg, *info_key, *info_value, *preset_key, *preset_value;
};

static const struct dialect pmi1 = {
	.app_count = "totspawns",
	.app_start = "mcmd",
	.command = "execname",
	.process_count = "nprocs",
	.arg_count = "argcnt",
	.arg = "arg",
	.info_key = "info_key_",
	.info_value = "info_val_",
	.preset_key = "preput_key_",
	.preset_value = "preput_val_",
};

static const struct dialect pmi2 = {
	.app_count = "ncmds",
	.app_start = "subcmd",
	.command = "subcmd",
	.process_count = "maxprocs",
	.arg_count = "argc",
	.arg = "argv",
	.info_key = "infokey",
	.info_value = "infoval",
	.preset_key = "ppkey",
	.preset_value = "ppval",
};

/* -1 unless it is a number that fits an int. */
static long count_in(const struct fields *fields, const char *key)
{
	const char *text = fields_get(fields, key);
	char *end;
	long count;

	if (!text)
		return -1;
	count = strtol(text, &end, 10);
	return end == text || *end || count > INT32_MAX ? -1 : count;
}

static bool is_item(const char *key, const char *stem)
{
	const char *number;

	if (!text_starts_with(key, stem))
		return false;
	number = key + strlen(stem);
	return *number && !number[strspn(number, "0123456789")];
}

/* Returns whether each key is followed by its value. */
static bool read_pairs(const struct fields *fields, const char *key_stem,
		       const char *value_stem, struct pmi_pair **pairs,
		       size_t *count)
{
	*pairs = mem_alloc(fields->count, sizeof(**pairs));
	for (size_t i = 0; i < fields->count; i++) {
		const struct pmi_pair *field = &fields->pairs[i];

		if (!is_item(field->key, key_stem))
			continue;
		if (++i == fields->count || !is_item(field[1].key, value_stem))
			return false;
		(*pairs)[(*count)++] =
			(struct pmi_pair){ field[0].value, field[1].value };
	}
	return true;
}

static const char *read_app(struct pmi_app *app, const struct fields *fields,
			    const struct dialect *names)
{
	long process_count = count_in(fields, names->process_count);

	app->command = fields_get(fields, names->command);
	if (!app->command || !*app->command)
		return "a spawn request names no command";
	if (process_count < 1)
		return "a spawn request has no valid number of processes";
	app->process_count = process_count;

	app->args = mem_alloc(fields->count, sizeof(*app->args));
	for (size_t i = 0; i < fields->count; i++)
		if (is_item(fields->pairs[i].key, names->arg))
			app->args[app->arg_count++] = fields->pairs[i].value;
	if (count_in(fields, names->arg_count) != (long) app->arg_count)
		return "a spawn request miscounts its arguments";

	if (!read_pairs(fields, names->info_key, names->info_value, &app->info,
			&app->info_count))
		return "a spawn request has an info key without a value";
	return NULL;
}

/* From `first` up to the start of the next command. */
static struct fields section_at(const struct fields *fields, size_t first,
				const struct dialect *names)
{
	size_t end = first + 1;

	while (end < fields->count &&
	       strcmp(fields->pairs[end].key, names->app_start) != 0)
		end++;
	return (struct fields){ fields->pairs + first, end - first };
}

/* They come in the first section; MPICH 4.0 repeats them in the others. */
static const char *read_preset(struct pmi_spawn *spawn,
			       const struct fields *section,
			       const struct dialect *names)
{
	if (!read_pairs(section, names->preset_key, names->preset_value,
			&spawn->preset, &spawn->preset_count))
		return "a spawn request has a key without a value";
	for (size_t i = 0; i < spawn->preset_count; i++)
		if (strlen(spawn->preset[i].key) > PMI_KEY_MAX ||
		    strlen(spawn->preset[i].value) > PMI_VALUE_MAX)
			return "a spawn request has too long a key or value";
	return NULL;
}

const char *spawn_parse(struct pmi_spawn *spawn, const struct fields *fields,
			bool is_pmi2)
{
	const struct dialect *names = is_pmi2 ? &pmi2 : &pmi1;
	struct fields section = section_at(fields, 0, names);
	const char *why;

	*spawn = (struct pmi_spawn){ 0 };
	why = read_preset(spawn, &section, names);
	spawn->apps = mem_alloc(fields->count, sizeof(*spawn->apps));
	for (size_t first = is_pmi2 ? section.count : 0;
	     first < fields->count && !why; first += section.count) {
		section = section_at(fields, first, names);
		why = read_app(&spawn->apps[spawn->app_count++], &section,
			       names);
	}
	if (!why && (!spawn->app_count || count_in(fields, names->app_count) !=
						  (long) spawn->app_count))
		why = "a spawn request miscounts its commands";
	return why;
}

void spawn_clear(struct pmi_spawn *spawn)
{
	for (size_t i = 0; i < spawn->app_count; i++) {
		free(spawn->apps[i].args);
		free(spawn->apps[i].info);
	}
	free(spawn->apps);
	free(spawn->preset);
}
