/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/slurm.h"

#include <string.h>
#include <unistd.h>

#include "cli/subprocess.h"
#include "util/mem.h"

bool slurm_ask(const char *argv[], char **output)
{
	char *installed = mem_printf(SLURM_PREFIX "/bin/%s", *argv);
	const char *name = *argv;
	bool answered;

	if (!access(installed, X_OK))
		*argv = installed;
	answered = capture(argv, environ, output);
	*argv = name;
	free(installed);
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
