/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/environment.h"

#include <string.h>
#include <unistd.h>

#include "fabric/library.h"
#include "util/mem.h"
#include "util/text.h"

/* An agent inherits none of them. Logging stays, as the way to learn more. */
static void unset_libfabric_variables(void)
{
	for (size_t i = 0; environ[i];) {
		char *name;

		if (!text_starts_with(environ[i], "FI_") ||
		    text_starts_with(environ[i], "FI_LOG_") ||
		    !strchr(environ[i], '=')) {
			i++;
			continue;
		}
		name = mem_check(strndup(environ[i], strcspn(environ[i], "=")));
		unsetenv(name);
		free(name);
	}
}

static char *loader_settings(void)
{
	const char *preload = getenv("LD_PRELOAD");
	const char *path = getenv("LD_LIBRARY_PATH");

	return mem_printf("%s\n%s", preload ? preload : "", path ? path : "");
}

static void add_library_path(char **env, const char *ours)
{
	static const char name[] = "LD_LIBRARY_PATH=";
	char *shared = NULL;

	for (; *env; env++)
		if (text_starts_with(*env, name))
			shared = *env + strlen(name);
	/* The last mention counts, for the loader as for putenv(). */
	if (shared && *shared)
		*env = mem_printf("%s%s:%s", name, ours, shared);
	else
		*env = mem_printf("%s%s", name, ours);
}

char **environment_of_agent(const struct conf_file *conf)
{
	char error[SETTING_ERROR_BYTES], **env, *cursor, *variable;
	struct setting_value value;
	size_t count = 0;

	/* The file's problems tell of a bad value. */
	if (!conf_file_resolve(conf, SETTING_ENV, &value, error))
		value.text[0] = '\0';
	cursor = value.text;
	env = mem_alloc(strlen(cursor) + 2, sizeof(*env));
	while ((variable = setting_next_variable(&cursor)))
		env[count++] = mem_strdup(variable);
	if (conf_file_resolve(conf, SETTING_LIBRARY_PATH, &value, error) &&
	    value.text[0])
		add_library_path(env, value.text);
	return env;
}

void environment_free(char **env)
{
	for (size_t i = 0; env[i]; i++)
		free(env[i]);
	free(env);
}

/* Returns whether the loader's settings have changed. */
static bool take_agents_environment(char **env)
{
	char *before = loader_settings(), *after;
	bool changed;

	unset_libfabric_variables();
	/* A module of the user's may bring a libfabric of its own. */
	unsetenv("LD_LIBRARY_PATH");
	for (; *env; env++) {
		char *value = *env;
		const char *name = strsep(&value, "=");

		if (setenv(name, value, 1))
			mem_exhausted();
	}
	fabric_prepare_environment();

	after = loader_settings();
	changed = strcmp(before, after) != 0;
	free(before);
	free(after);
	return changed;
}

bool environment_adopt(const struct conf_file *conf, char **argv)
{
	char **env = environment_of_agent(conf);
	bool changed = take_agents_environment(env);

	environment_free(env);
	if (!changed)
		return true;
	/* The loader reads its settings only as a program starts. */
	execv("/proc/self/exe", argv);
	return false;
}
