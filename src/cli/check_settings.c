/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether mpi.conf and the environment say what their writers meant. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/check.h"
#include "conf/names.h"
#include "util/builder.h"
#include "util/text.h"

#define HIDDEN "(hidden)"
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

/* The report is for others to read, and any other value may be a secret. */
static bool may_be_shown(const char *name)
{
	return (text_starts_with(name, "FI_") ||
		text_starts_with(name, "PMIX_MCA_") ||
		text_starts_with(name, "LD_")) &&
	       !strcasestr(name, "TOKEN") && !strcasestr(name, "KEY") &&
	       !strcasestr(name, "URL");
}

static void list_variables(struct findings *findings, char *variables,
			   struct writer *list)
{
	const char *separator = "";
	char *value;

	while ((value = setting_next_variable(&variables))) {
		const char *name = strsep(&value, "=");

		builder_add(list, "%s%s=%s", separator, name,
			    may_be_shown(name) ? value : HIDDEN);
		separator = ";";
		if (!strcmp(name, "LD_LIBRARY_PATH"))
			found(findings, GRADE_WARNING,
			      "if it is meant for the agent, move it to PMIxFabLibraryPath",
			      "PMIxEnv replaces the LD_LIBRARY_PATH of every task");
	}
}

static void check_library_path(struct findings *findings, char *directories)
{
	const char *directory;
	struct stat status;

	while ((directory = strsep(&directories, ":")))
		if (stat(directory, &status) || !S_ISDIR(status.st_mode))
			found(findings, GRADE_WARNING,
			      "name the directory that holds the library",
			      "PMIxFabLibraryPath has %s, which is no directory",
			      directory);
}

static void list_setting(struct findings *findings, enum setting_id id,
			 const char *name, char *text, struct writer *list)
{
	builder_add(list, " %s=", name);
	if (id == SETTING_ENV)
		list_variables(findings, text, list);
	else
		builder_add(list, "%s",
			    id == SETTING_SPAWN_PREFIX ? HIDDEN : text);
	if (id == SETTING_LIBRARY_PATH && *text)
		check_library_path(findings, text);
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
		list_setting(check->findings, id, name, value.text, list);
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
