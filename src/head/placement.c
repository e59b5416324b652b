/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/placement.h"

#include <string.h>

#include "util/builder.h"
#include "util/map.h"
#include "util/text.h"

/* Slurm counts a node's tasks in 16 bits, and allows far fewer by default. */
#define RANKS_PER_NODE_MAX 65533

struct place {
	const char *name;
	uint32_t slots, used, het_group;
};

struct placement {
	struct place *places;
	uint32_t count;
	struct map by_name;
	/* Where the next rank goes when no slot is free. */
	uint32_t turn;
};

static struct place *find(const struct placement *placement, const char *name)
{
	return map_get(&placement->by_name, name, strlen(name));
}

/* For a node of the step, when srun was not started in an allocation. */
static uint32_t own_het_group(const struct step *step, const struct job *job,
			      const struct spawn_plan *plan, uint32_t node)
{
	uint32_t count;

	if (plan)
		return plan->het_group;
	if (!step->has_components)
		return NO_HET_GROUP;
	return job->rank_app[*job_node_ranks(job, node, &count)];
}

struct placement *placement_create(const struct step *step,
				   const struct job *job,
				   const struct spawn_plan *plan)
{
	struct placement *placement = mem_new(struct placement);
	bool known = step->allocated_count;

	placement->count = known ? step->allocated_count : step->node_count;
	placement->places =
		mem_alloc(placement->count, sizeof(*placement->places));
	for (uint32_t i = 0; i < placement->count; i++) {
		struct place *place = &placement->places[i];

		place->name =
			known ? step->allocated[i].name : step->node_names[i];
		place->slots = known ? step->allocated[i].slots : 0;
		place->het_group = known ? step->allocated[i].het_group :
					   own_het_group(step, job, plan, i);
		map_put(&placement->by_name, place->name, strlen(place->name),
			place);
	}
	for (uint32_t node = 0; node < job->node_count; node++) {
		struct place *place = find(placement, job->node_names[node]);

		if (place)
			job_node_ranks(job, node, &place->used);
	}
	return placement;
}

void placement_destroy(struct placement *placement)
{
	if (!placement)
		return;
	map_clear(&placement->by_name, NULL);
	free(placement->places);
	free(placement);
}

uint32_t placement_universe_size(const struct step *step)
{
	uint64_t slots = 0;

	for (uint32_t i = 0; i < step->allocated_count; i++)
		slots += step->allocated[i].slots;
	return (uint32_t) MIN(slots, STEP_RANKS_MAX);
}

/* A host may be written as mpirun takes it: with :slots, or with its domain. */
static struct place *find_host(const struct placement *placement, char *host,
			       const char *home)
{
	struct place *place;

	host[strcspn(host, ":")] = '\0';
	if ((place = find(placement,
			  strcasecmp(host, "localhost") ? host : home)))
		return place;
	for (uint32_t i = 0; i < placement->count; i++) {
		const char *name = placement->places[i].name;
		size_t len = strlen(name);

		if (!strncasecmp(host, name, len) &&
		    (!host[len] || host[len] == '.'))
			return &placement->places[i];
	}
	return NULL;
}

/*
 * A step lies in one component of a heterogeneous allocation: that of the first
 * host that is named, or else the parent's.
 */
static uint32_t choose_het_group(const struct placement *placement,
				 const struct spawn_plan *plan,
				 const char *home)
{
	const struct place *place = NULL;

	for (uint32_t i = 0; !place && i < plan->app_count; i++) {
		char *host = mem_strdup(plan->apps[i].hosts);

		host[strcspn(host, ",")] = '\0';
		place = find_host(placement, text_trim(host), home);
		free(host);
	}
	if (!place)
		place = find(placement, home);
	return (place ? place : placement->places)->het_group;
}

/* The nodes that an application may run on; none if a host cannot be used. */
static uint32_t list_choices(const struct placement *placement,
			     const char *hosts, const char *home,
			     uint32_t het_group, uint32_t *choices,
			     char **problem)
{
	char *copy = mem_strdup(hosts), *cursor = copy, *host;
	uint32_t count = 0;

	while (!*problem && (host = strsep(&cursor, ","))) {
		const struct place *place;

		if (!*(host = text_trim(host)))
			continue;
		if (!(place = find_host(placement, host, home)))
			*problem = mem_printf(
				"the host %s is not in the allocation", host);
		else if (place->het_group != het_group)
			*problem = mem_printf(
				"%s is in another component of the allocation than the first host: spawn on each separately",
				host);
		else
			choices[count++] =
				(uint32_t) (place - placement->places);
	}
	free(copy);
	if (!count)
		for (uint32_t node = 0; node < placement->count; node++)
			if (placement->places[node].het_group == het_group)
				choices[count++] = node;
	return *problem ? 0 : count;
}

static void place_app(struct placement *placement, const uint32_t *choices,
		      uint32_t choice_count, uint32_t *nodes, uint32_t size)
{
	uint32_t next = 0;

	for (uint32_t rank = 0; rank < size; rank++) {
		while (next < choice_count &&
		       placement->places[choices[next]].used >=
			       placement->places[choices[next]].slots)
			next++;
		nodes[rank] = choices[next < choice_count ?
					      next :
					      placement->turn++ % choice_count];
		placement->places[nodes[rank]].used++;
	}
}

uint32_t *placement_take(struct placement *placement, struct spawn_plan *plan,
			 const char *home, char **problem)
{
	uint32_t size = spawn_plan_size(plan), placed = 0, *nodes;

	*problem = NULL;
	if (size / RANKS_PER_NODE_MAX >= placement->count) {
		*problem = mem_printf(
			"%u ranks are too many for the allocation", size);
		return NULL;
	}
	plan->het_group = choose_het_group(placement, plan, home);
	nodes = mem_alloc(size, sizeof(*nodes));
	for (uint32_t i = 0; i < plan->app_count && !*problem; i++) {
		const struct spawn_app *app = &plan->apps[i];
		uint32_t *choices =
			mem_alloc(placement->count + strlen(app->hosts),
				  sizeof(*choices));
		uint32_t count =
			list_choices(placement, app->hosts, home,
				     plan->het_group, choices, problem);

		if (count) {
			place_app(placement, choices, count, nodes + placed,
				  app->size);
			placed += app->size;
		}
		free(choices);
	}
	if (!*problem)
		return nodes;
	placement_give_back(placement, nodes, placed);
	free(nodes);
	return NULL;
}

void placement_give_back(struct placement *placement, const uint32_t *nodes,
			 uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		placement->places[nodes[i]].used--;
}

const char *placement_node_name(const struct placement *placement,
				uint32_t node)
{
	return placement->places[node].name;
}

static uint32_t free_at(const struct placement *placement, uint32_t node)
{
	const struct place *place = &placement->places[node];

	return place->slots - MIN(place->used, place->slots);
}

char *placement_free_slots(const struct placement *placement)
{
	struct writer out = { 0 };

	for (uint32_t first = 0, end; first < placement->count; first = end) {
		end = first + 1;
		while (end < placement->count &&
		       free_at(placement, end) == free_at(placement, first))
			end++;
		builder_add(&out, "%s%u(x%u)", first ? "," : "",
			    free_at(placement, first), end - first);
	}
	return builder_finish(&out);
}
