/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "spawn/inheritance.h"

#include <stdlib.h>
#include <string.h>

#include "job/layout.h"

/* Returns whether its ranks are bound. */
static bool settle_binding(struct layout *layout, enum level usual,
			   uint32_t cpus_per_task)
{
	if (!layout->binding)
		layout->binding = layout->width	 ? LEVEL_CORE :
				  layout->spread ? layout->spread :
						   usual;
	if (!layout->width && cpus_per_task > 1) {
		layout->width = cpus_per_task;
		/* Slurm's CPUs are threads. */
		if (layout->binding == LEVEL_CORE)
			layout->binding = LEVEL_THREAD;
	}
	return layout->binding > LEVEL_NONE;
}

static void add_binding(struct spawn_plan *plan, const struct view *view,
			const struct launch *launch)
{
	const char *cpu_bind = launch_option(launch, "cpu-bind");
	const char *cpus = launch_option(launch, "cpus-per-task");
	uint32_t cpus_per_task = cpus ? (uint32_t) strtoul(cpus, NULL, 10) : 0;
	bool any = false;

	plan->usual_binding = view->plan ? view->plan->usual_binding :
			      cpu_bind	 ? layout_level_of_cpu_bind(cpu_bind) :
					   LEVEL_DEFAULT;
	if (!plan->usual_binding && cpus_per_task && view->step->binds_cpus)
		plan->usual_binding = LEVEL_THREAD;
	for (uint32_t i = 0; i < plan->app_count; i++)
		any |= settle_binding(&plan->apps[i].layout,
				      plan->usual_binding, cpus_per_task);

	free(plan->slots);
	plan->slot_count = any ? spawn_plan_size(plan) : 0;
	plan->slots = mem_alloc(plan->slot_count, sizeof(*plan->slots));
	for (uint32_t rank = 0; rank < plan->slot_count; rank++)
		plan->slots[rank] = launch->rank_slots[rank].slot;
}

static void drop_exported_variables(struct spawn_app *app)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < app->env_count; i++) {
		const char *ours = getenv(app->env[i].name);

		if (app->env[i].edit != EDIT_SET || !ours ||
		    strcmp(ours, app->env[i].value) != 0)
			app->env[kept++] = app->env[i];
	}
	app->env_count = kept;
}

char *inheritance_add(struct spawn_plan *plan, const struct view *view,
		      const struct launch *launch)
{
	const char *export = launch_option(launch, "export");
	char *text;

	plan->universe_size = view->job->universe_size;
	plan->family = view->job->family;
	add_binding(plan, view, launch);
	if ((text = spawn_plan_to_text(plan)))
		return text;

	/* It can do without what srun passes on anyway, and then without slots.
	 */
	for (uint32_t i = 0;
	     (!export || !strcasecmp(export, "all")) && i < plan->app_count;
	     i++)
		drop_exported_variables(&plan->apps[i]);
	if ((text = spawn_plan_to_text(plan)))
		return text;
	plan->slot_count = 0;
	return spawn_plan_to_text(plan);
}
