/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/slingshot.h"

#include <string.h>

#include "conf/names.h"
#include "conf/settings.h"
#include "util/mem.h"

void slingshot_adopt(char *variables)
{
	char *value;

	while ((value = setting_next_variable(&variables))) {
		const char *name = strsep(&value, "=");

		if (value && *name && setenv(name, value, 1))
			mem_exhausted();
	}
}

char *slingshot_check(void)
{
	static const char *const names[] = { SLINGSHOT_VARIABLES };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = getenv(names[i]);

		if (!value || !*value)
			return mem_printf(
				"provider cxi needs a Slingshot service of the step's own, and %s is not set; it takes switch/hpe_slingshot, and a node that runs one component of the step",
				names[i]);
	}
	return NULL;
}

bool slingshot_leaves_out(const char *device)
{
	const char *devices = getenv("SLINGSHOT_DEVICES");
	char *list, *item;
	bool listed;

	if (!devices)
		return false;
	list = mem_printf(",%s,", devices);
	item = mem_printf(",%s,", device);
	listed = strstr(list, item);
	free(list);
	free(item);
	return !listed;
}
