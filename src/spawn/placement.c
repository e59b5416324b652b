/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "spawn/placement.h"

#include <string.h>

#include "util/builder.h"
#include "util/map.h"
#include "util/text.h"

/* Slurm counts a node's tasks in 16 bits, and allows far fewer by default. */
#define RANKS_PER_NODE_MAX 65533

struct place {
	const char *name;
	uint32_t slots, used, het_group;
	/* By slot, with room for more than there are. */
	bool *taken;
	uint32_t room;
	bool is_lost, is_confirmed;
};

/* A node that an application may run on. */
struct choice {
	uint32_t node;
	/* How many ranks it has room for, and how many it has been given. */
	uint32_t room, count;
};

struct choices {
	struct choice *list;
	uint32_t count;
	/* By node: its place in the list, from 1. */
	uint32_t *by_node;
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

static uint32_t take_slot(struct place *place)
{
	uint32_t slot;

	if (place->used++ == place->room) {
		place->room = 2 * place->room + 1;
		place->taken =
			mem_resize(place->taken, place->room, sizeof(bool));
		memset(place->taken + place->room / 2, 0,
		       place->room - place->room / 2);
	}
	slot = (uint32_t) ((bool *) memchr(place->taken, 0, place->room) -
			   place->taken);
	place->taken[slot] = true;
	return slot;
}

static uint32_t free_at(const struct placement *placement, uint32_t node)
{
	const struct place *place = &placement->places[node];

	return place->is_lost ? 0 :
				place->slots - MIN(place->used, place->slots);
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
		uint32_t count;

		job_node_ranks(job, node, &count);
		while (place && count--)
			take_slot(place);
	}
	return placement;
}

void placement_destroy(struct placement *placement)
{
	if (!placement)
		return;
	map_clear(&placement->by_name, NULL);
	for (uint32_t i = 0; i < placement->count; i++)
		free(placement->places[i].taken);
	free(placement->places);
	free(placement);
}

/* A host may be written with its domain, as mpirun takes it. */
static struct place *find_host(const struct placement *placement,
			       const char *host, const char *home)
{
	struct place *place;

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
		const char *hosts = plan->apps[i].hosts;
		char *host = mem_strdup(hosts + strspn(hosts, ", "));

		host[strcspn(host, ",:")] = '\0';
		place = find_host(placement, text_trim(host), home);
		free(host);
	}
	if (!place)
		place = find(placement, home);
	return (place ? place : placement->places)->het_group;
}

static void add_choice(struct choices *choices, uint32_t node, uint32_t room)
{
	if (!choices->by_node[node]) {
		choices->list[choices->count] = (struct choice){ .node = node };
		choices->by_node[node] = ++choices->count;
	}
	choices->list[choices->by_node[node] - 1].room += room;
}

/* As under mpirun, each mention is one slot, unless it says otherwise. */
static char *add_host(const struct placement *placement,
		      struct choices *choices, char *slots, const char *home,
		      uint32_t het_group)
{
	const char *host = text_trim(strsep(&slots, ":"));
	const struct place *place = find_host(placement, host, home);
	char *end = NULL;
	unsigned long room =
		slots ? strtoul(slots = text_trim(slots), &end, 10) : 1;
	uint32_t node;

	if (!place)
		return mem_printf("the host %s is not in the allocation", host);
	if (place->is_lost)
		return mem_printf("the host %s is lost", host);
	if (place->het_group != het_group)
		return mem_printf(
			"%s is in another component of the allocation than the first host: spawn on each separately",
			host);
	node = (uint32_t) (place - placement->places);
	if (slots && (!strcmp(slots, "*") || !strcasecmp(slots, "auto")))
		room = free_at(placement, node);
	else if (slots && (*end || !room || room > RANKS_PER_NODE_MAX))
		return mem_printf(
			"%s:%s makes no sense: after the colon comes a number of slots",
			host, slots);
	add_choice(choices, node, (uint32_t) room);
	return NULL;
}

/* Returns NULL, or why a host cannot be used. */
static char *list_choices(const struct placement *placement,
			  struct choices *choices, const char *hosts,
			  const char *home, uint32_t het_group)
{
	char *copy = mem_strdup(hosts), *cursor = copy, *host, *problem = NULL;

	while (!problem && (host = strsep(&cursor, ",")))
		if (*(host = text_trim(host)))
			problem = add_host(placement, choices, host, home,
					   het_group);
	free(copy);
	if (!choices->count)
		for (uint32_t node = 0; node < placement->count; node++)
			if (placement->places[node].het_group == het_group &&
			    !placement->places[node].is_lost)
				add_choice(choices, node,
					   free_at(placement, node));
	return problem;
}

/* Places ranks on the choices while those have room. Returns how many. */
static uint32_t deal(struct choices *choices, enum node_order order,
		     struct rank_slot *rank_slots, uint32_t size)
{
	uint32_t dealt = 0;

	for (bool any = true; any && dealt < size;) {
		any = false;
		for (uint32_t i = 0; i < choices->count; i++) {
			struct choice *choice = &choices->list[i];
			uint32_t most = order == ORDER_CYCLE ? 1 : UINT32_MAX;

			for (; most && dealt < size &&
			       choice->count < choice->room;
			     most--) {
				rank_slots[dealt++].node = choice->node;
				choice->count++;
				any = true;
			}
		}
	}
	return dealt;
}

/* Returns NULL, or why not. */
static char *rank_slot_app(struct placement *placement, struct choices *choices,
			   const struct spawn_app *app,
			   struct rank_slot *rank_slots)
{
	const struct layout *layout = &app->layout;
	uint32_t first_turn = 0,
		 *turn = *app->hosts ? &first_turn : &placement->turn;
	uint32_t dealt;

	if (!choices->count)
		return mem_strdup("no host is left");
	for (uint32_t i = 0; layout->per_node && i < choices->count; i++)
		choices->list[i].room = layout->per_node;
	dealt = deal(choices, layout->mapping, rank_slots, app->size);
	if (dealt < app->size && (layout->per_node || layout->needs_free_slots))
		return mem_printf(
			"only %u of its %u ranks fit %s: ask for fewer, or for more hosts",
			dealt, app->size,
			layout->per_node ? "with so many to a node" :
					   "without oversubscribing");
	for (; dealt < app->size; dealt++) {
		struct choice *choice =
			&choices->list[(*turn)++ % choices->count];

		rank_slots[dealt].node = choice->node;
		choice->count++;
	}
	for (uint32_t i = 0; i < choices->count; i++) {
		choices->list[i].room = choices->list[i].count;
		choices->list[i].count = 0;
	}
	if (layout->ranking)
		deal(choices, layout->ranking, rank_slots, app->size);
	for (uint32_t rank = 0; rank < app->size; rank++)
		rank_slots[rank].slot =
			take_slot(&placement->places[rank_slots[rank].node]);
	return NULL;
}

struct rank_slot *placement_take(struct placement *placement,
				 struct spawn_plan *plan, const char *home,
				 char **problem)
{
	uint32_t size = spawn_plan_size(plan), placed = 0;
	struct rank_slot *rank_slots;

	*problem = NULL;
	if (size / RANKS_PER_NODE_MAX >= placement->count) {
		*problem = mem_printf(
			"%u ranks are too many for the allocation", size);
		return NULL;
	}
	plan->het_group = choose_het_group(placement, plan, home);
	rank_slots = mem_alloc(size, sizeof(*rank_slots));
	for (uint32_t i = 0; i < plan->app_count && !*problem; i++) {
		const struct spawn_app *app = &plan->apps[i];
		struct choices choices = {
			.list = mem_alloc(placement->count,
					  sizeof(*choices.list)),
			.by_node =
				mem_alloc(placement->count, sizeof(uint32_t)),
		};

		*problem = list_choices(placement, &choices, app->hosts, home,
					plan->het_group);
		if (!*problem &&
		    !(*problem = rank_slot_app(placement, &choices, app,
					       rank_slots + placed)))
			placed += app->size;
		free(choices.list);
		free(choices.by_node);
	}
	if (!*problem)
		return rank_slots;
	placement_give_back(placement, rank_slots, placed);
	free(rank_slots);
	return NULL;
}

void placement_give_back(struct placement *placement,
			 const struct rank_slot *rank_slots, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		placement->places[rank_slots[i].node].used--;
		placement->places[rank_slots[i].node]
			.taken[rank_slots[i].slot] = false;
	}
}

const char *placement_node_name(const struct placement *placement,
				uint32_t node)
{
	return placement->places[node].name;
}

bool placement_avoid(struct placement *placement, const char *host)
{
	struct place *place = find(placement, host);

	if (!place || place->is_lost)
		return false;
	place->is_lost = true;
	return true;
}

bool placement_is_avoided(const struct placement *placement, uint32_t node)
{
	return placement->places[node].is_lost;
}

void placement_confirm(struct placement *placement, const char *host)
{
	struct place *place = find(placement, host);

	if (place)
		place->is_confirmed = true;
}

void placement_each_unconfirmed(struct placement *placement,
				void (*visit)(void *arg, const char *host),
				void *arg)
{
	for (uint32_t i = 0; i < placement->count; i++) {
		if (!placement->places[i].is_confirmed && visit)
			visit(arg, placement->places[i].name);
		placement->places[i].is_confirmed = false;
	}
}

void placement_each_avoided(const struct placement *placement,
			    void (*visit)(void *arg, const char *host),
			    void *arg)
{
	for (uint32_t i = 0; i < placement->count; i++)
		if (placement->places[i].is_lost)
			visit(arg, placement->places[i].name);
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
