/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/job.h"

#include <stdio.h>
#include <string.h>

#include "job/multi_prog.h"
#include "job/spawn_plan.h"

#define RECORDS "job/job.def"
#include "util/builder.h"
#include "util/record_types.h"
#include "util/text.h"

static uint32_t *new_numbers(size_t count)
{
	return mem_alloc(count, sizeof(uint32_t));
}

/* Derives the rest from rank_node and rank_app. */
static void index_ranks(struct job *job)
{
	uint32_t *sizes = new_numbers(job->node_count);

	job->local_rank = new_numbers(job->rank_count);
	job->app_rank = new_numbers(job->rank_count);
	for (uint32_t rank = 0; rank < job->rank_count; rank++) {
		struct app *app = &job->apps[job->rank_app[rank]];

		if (!app->size)
			app->leader = rank;
		job->app_rank[rank] = app->size++;
		job->local_rank[rank] = sizes[job->rank_node[rank]]++;
	}

	job->node_start = new_numbers((size_t) job->node_count + 1);
	for (uint32_t node = 0; node < job->node_count; node++)
		job->node_start[node + 1] = job->node_start[node] + sizes[node];
	job->ranks_by_node = new_numbers(job->rank_count);
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		job->ranks_by_node[job->node_start[job->rank_node[rank]] +
				   job->local_rank[rank]] = rank;
	free(sizes);
}

/* Takes over `command`. */
static void add_app(struct job *job, char *command, const char *cwd)
{
	/* Doubling, as a job may have an application for each rank. */
	if (powerof2(job->app_count))
		job->apps =
			mem_resize(job->apps, 2 * (size_t) job->app_count + 1,
				   sizeof(*job->apps));
	job->apps[job->app_count++] =
		(struct app){ .command = command, .cwd = mem_strdup(cwd) };
}

static void apps_from_plan(struct job *job, const struct spawn_plan *plan)
{
	uint32_t rank = 0;

	for (uint32_t i = 0; i < plan->app_count; i++) {
		const struct spawn_app *app = &plan->apps[i];

		add_app(job, builder_join(app->argv, app->argc), app->cwd);
		for (uint32_t n = 0; n < app->size && rank < job->rank_count;
		     n++)
			job->rank_app[rank++] = i;
	}
	(void) snprintf(job->parent, sizeof(job->parent), "%s", plan->parent);
	job->parent_rank = plan->parent_rank;
}

/* Slurm tells a node only its own component's command. */
static void apps_from_components(struct job *job, const struct step *step)
{
	uint32_t own = 0;

	for (uint32_t rank = 0; rank < job->rank_count; rank++) {
		if (!rank || step->rank_component[rank] !=
				     step->rank_component[rank - 1])
			add_app(job, mem_strdup(""), step->cwd);
		job->rank_app[rank] = job->app_count - 1;
		if (rank == step->own_rank)
			own = job->app_count - 1;
	}
	free(job->apps[own].command);
	job->apps[own].command = builder_join(step->argv, step->argc);
}

static void apps_from_multi_prog(struct job *job, const struct step *step)
{
	uint32_t count;
	char **commands = multi_prog_read(step->multi_prog, job->rank_count,
					  job->rank_app, &count);

	for (uint32_t i = 0; i < count; i++)
		add_app(job, commands[i], step->cwd);
	free(commands);
}

/* Open MPI 5.0 takes any name for a set once there is one, so few jobs have
 * any. */
static void name_psets(struct job *job, const struct step *step,
		       const struct spawn_plan *plan)
{
	const char *setting = plan ? NULL : step->settings.text[SETTING_PSETS];
	char *names = mem_strdup(setting ? setting : ""), *cursor = names;

	for (uint32_t i = 0; i < job->app_count; i++) {
		const char *name = plan	  ? plan->apps[i].pset :
				   cursor ? text_trim(strsep(&cursor, ",")) :
					    NULL;

		if (name && *name)
			job->apps[i].pset = mem_strdup(name);
		else if (job->app_count > 1 || *step->multi_prog)
			job->apps[i].pset = mem_printf("slurm://app/%u", i);
		else
			job->apps[i].pset = mem_strdup("");
	}
	free(names);
}

struct job *job_create(const struct step *step, const struct spawn_plan *plan,
		       uint32_t universe_size)
{
	struct job *job = mem_new(struct job);

	/* Open MPI 5 keeps the number after the @ as it is, and hashes the
	 * rest. */
	(void) snprintf(job->nspace, sizeof(job->nspace), "slurm.pmix.%u@%u",
			step->job_id, step->step_id);
	job->job_id = step->job_id;
	job->step_id = step->step_id;
	job->universe_size = MAX(universe_size, step->rank_count);
	job->node_count = step->node_count;
	job->rank_count = step->rank_count;
	job->node_names = mem_alloc(job->node_count, sizeof(*job->node_names));
	for (uint32_t node = 0; node < job->node_count; node++)
		job->node_names[node] = mem_strdup(step->node_names[node]);
	job->rank_node = mem_copy(step->rank_node,
				  job->rank_count * sizeof(*job->rank_node));
	job->rank_app = new_numbers(job->rank_count);

	if (plan)
		apps_from_plan(job, plan);
	else if (step->rank_component)
		apps_from_components(job, step);
	else if (*step->multi_prog)
		apps_from_multi_prog(job, step);
	if (!job->app_count)
		add_app(job, builder_join(step->argv, step->argc), step->cwd);
	name_psets(job, step, plan);
	(void) snprintf(job->family, sizeof(job->family), "%s",
			plan ? plan->family : job->nspace);
	index_ranks(job);
	return job;
}

void job_destroy(struct job *job)
{
	if (!job)
		return;
	record_free(TYPE_OF(job), job);
	free(job->local_rank);
	free(job->app_rank);
	free(job->ranks_by_node);
	free(job->node_start);
	free(job);
}

struct job *job_adopt(struct job *decoded)
{
	struct job *job;

	if (!decoded->rank_app)
		return NULL;
	job = mem_copy(decoded, sizeof(*job));
	*decoded = (struct job){ 0 };
	index_ranks(job);
	return job;
}

struct bounds job_bounds(const struct job *job)
{
	return (struct bounds){ job->rank_count, job->node_count };
}

const uint32_t *job_node_ranks(const struct job *job, uint32_t node,
			       uint32_t *count)
{
	*count = job->node_start[node + 1] - job->node_start[node];
	return job->ranks_by_node + job->node_start[node];
}

uint32_t job_find_node(const struct job *job, const char *name)
{
	uint32_t node = 0;

	while (node < job->node_count &&
	       strcmp(job->node_names[node], name) != 0)
		node++;
	return node;
}
