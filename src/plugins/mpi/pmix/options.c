/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/options.h"

#include <dlfcn.h>

#include <limits.h>
#include <stdlib.h>

#include "util/macros.h"

struct walk {
	struct step *step;
	conf_list_t owned;
	uint32_t component;
};

static void add_time_limit(struct step *step, void *options)
{
	char *text = slurm_option_isset(options, "time") ?
			     slurm_option_get(options, "time") :
			     NULL;
	int minutes = text ? time_str2mins(text) : 0;

	if (minutes > 0 && !step->time_limit)
		step->time_limit = 60 * (uint32_t) MIN(minutes, INT_MAX / 60);
	xfree(text);
}

static int add_component(void *options, void *arg)
{
	static const char *const names[] = {
		"container", "cpu-bind",      "cpus-per-task", "export",
		"gpu-bind",  "gpus-per-task", "label",	       "mem-bind",
		"no-kill",   "propagate",     "task-epilog",   "task-prolog",
		"tres-bind", "tres-per-task",
	};
	struct walk *walk = arg;
	struct step *step = walk->step;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct srun_option *grown;
		char *value;

		if (!slurm_option_isset(options, names[i]) ||
		    !(value = slurm_option_get(options, names[i])))
			continue;
		list_append(walk->owned, value);
		/* As after --no-kill=off. */
		if (!xstrcmp(names[i], "no-kill") && !xstrcmp(value, "unset"))
			continue;
		if (!(grown = reallocarray(step->options,
					   step->option_count + 1,
					   sizeof(*grown))))
			return -1;
		step->options = grown;
		grown[step->option_count++] = (struct srun_option){
			walk->component, names[i],
			xstrcmp(names[i], "label") &&
					xstrcmp(names[i], "no-kill") ?
				value :
				NULL
		};
	}
	add_time_limit(step, options);
	walk->component++;
	return 0;
}

void options_describe(struct step *step, conf_list_t owned)
{
	/* srun exports both for its plugins. */
	conf_list_t *components = dlsym(RTLD_DEFAULT, "opt_list");
	void *options = dlsym(RTLD_DEFAULT, "opt");
	struct walk walk = { step, owned, 0 };

	step->over_time = 60U * slurm_conf.over_time_limit;
	if (components && *components)
		list_for_each(*components, add_component, &walk);
	else if (options)
		add_component(options, &walk);
	step->component_count = MAX(walk.component, 1);
}
