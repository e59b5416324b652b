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

/* Returns whether the loader's settings have changed. */
static bool take_agents_environment(char *variables)
{
	char *before = loader_settings(), *after, *value;
	bool changed;

	unset_libfabric_variables();
	while ((value = setting_next_variable(&variables))) {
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
	char error[SETTING_ERROR_BYTES];
	struct setting_value variables;

	/* The file's problems tell of a bad value. */
	if (!conf_file_resolve(conf, SETTING_ENV, &variables, error))
		variables.text[0] = '\0';
	if (!take_agents_environment(variables.text))
		return true;
	/* The loader reads its settings only as a program starts. */
	execv("/proc/self/exe", argv);
	return false;
}
