/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/slurm.h"

#include <string.h>
#include <unistd.h>

#include "cli/subprocess.h"
#include "util/mem.h"

char *slurm_command_path(const char *name)
{
	char *installed = mem_printf(SLURM_PREFIX "/bin/%s", name);

	if (!access(installed, X_OK))
		return installed;
	free(installed);
	return mem_strdup(name);
}

bool slurm_ask(const char *argv[], char **output)
{
	char *path = slurm_command_path(*argv);
	const char *name = *argv;
	bool answered;

	*argv = path;
	answered = capture(argv, environ, output);
	*argv = name;
	free(path);
	return answered;
}

char *slurm_config_value(const char *config, const char *key)
{
	char *start = mem_printf("\n%s ", key);
	const char *value = config ? strstr(config, start) : NULL;

	free(start);
	if (!value || !(value = strchr(value, '=')))
		return NULL;
	value += strspn(value, "= ");
	return mem_check(strndup(value, strcspn(value, "\n")));
}
