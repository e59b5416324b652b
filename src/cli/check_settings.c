/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether mpi.conf and the environment say what their writers meant. */
#include <string.h>
#include <unistd.h>

#include "cli/check.h"
#include "conf/names.h"
#include "util/builder.h"

#define SEE_MANUAL "see `man pmix_fab.conf`"

static void check_variable_name(struct findings *findings, const char *name)
{
	/* What the two plugins set for themselves. */
	static const char *const internal[] = {
		HEAD_VARIABLE,
		SPAWN_VARIABLE,
		PARENT_VARIABLE,
		EXEC_FD_VARIABLE,
		"SLURM_PMIX_MAPPING_SERV",
	};
	const char *nearest;

	for (size_t i = 0; i < ARRAY_SIZE(internal); i++)
		if (!strcmp(name, internal[i]))
			return;
	nearest = conf_nearest_variable(name);
	if (!nearest)
		found(findings, GRADE_WARNING, SEE_MANUAL,
		      "the variable %s has no effect", name);
	else if (strcmp(name, nearest) != 0)
		found(findings, GRADE_WARNING, NULL,
		      "the variable %s has no effect: did you mean %s?", name,
		      nearest);
}

static void check_variable_names(struct findings *findings)
{
	static const char prefix[] = "SLURM_PMIX_";

	for (char **variable = environ; *variable; variable++) {
		char *name =
			mem_check(strndup(*variable, strcspn(*variable, "=")));

		if (!strncasecmp(name, prefix, strlen(prefix)))
			check_variable_name(findings, name);
		free(name);
	}
}

/* Adds the setting to `list` if it is set. */
static void check_setting(struct check *check, enum setting_id id,
			  struct writer *list)
{
	const struct setting *setting = &setting_table[id];
	const char *name = setting->variable;
	const char *typed = name ? getenv(name) : NULL;
	bool in_environment = typed && *typed;
	char error[SETTING_ERROR_BYTES];
	struct setting_value value;

	if (!in_environment) {
		name = setting->key;
		typed = check->conf->typed[id];
	}
	if (!typed)
		return;
	if (setting_parse(id, name, typed, &value, error))
		builder_add(list, " %s=%s", name, value.text);
	else if (in_environment)
		found(check->findings, GRADE_FAILURE, NULL, "%s", error);
}

static void check_range(struct check *check, enum setting_id first,
			enum setting_id end, const char *title)
{
	struct writer list = { 0 };
	char *text;

	for (enum setting_id id = first; id < end; id++)
		check_setting(check, id, &list);
	text = builder_finish(&list);
	if (*text)
		found_ok(check->findings, "%s:%s", title, text);
	free(text);
}

void check_settings(struct check *check)
{
	const struct conf_file *conf = check->conf;

	findings_set_topic(check->findings, "settings");
	for (size_t i = 0; i < conf->problem_count; i++)
		found(check->findings, GRADE_FAILURE, NULL, "%s",
		      conf->problems[i]);
	if (!conf->problem_count)
		found_ok(check->findings, "%s%s", conf->path,
			 conf->exists ? "" : " is absent, so defaults apply");
	check_range(check, 0, SETTING_FIRST_IGNORED, "in effect");
	check_range(check, SETTING_FIRST_IGNORED, SETTING_COUNT,
		    "for mpi/pmix only");
	check_variable_names(check->findings);
}
