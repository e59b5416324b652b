/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/picture.h"

#include <string.h>

#include "util/bits.h"
#include "util/map.h"

/* The last place is for all that find none. */
#define STACKS_TOO_MANY "(one of too many different stacks)"
#define STACK_NOT_TAKEN "(no stack: pmix-fab-stacks has failed on its node)"

struct wait {
	struct step_wait shown;
	struct msg_party_name name;
	uint32_t generation, node;
	uint8_t *arrived, *members;
	bool is_unknown;
};

struct picture {
	const struct job *job;
	struct rank_sight *ranks;
	struct wait waits[WAITS_SHOWN_MAX];
	uint32_t wait_count;
	char *stacks[STACKS_MAX];
	uint32_t stack_count;
	/* By text: its place in `stacks`. */
	struct map stack_places;
	struct thread_group *threads;
	uint32_t thread_count;
	struct stack_gaps gaps;
	char *provider;
	uint32_t node_count, fabric_node_count;
	bool is_relayed;
};

static size_t set_bytes(const struct picture *picture)
{
	return howmany((size_t) picture->job->rank_count, NBBY);
}

struct picture *picture_create(const struct job *job)
{
	struct picture *picture = mem_new(struct picture);

	picture->job = job;
	picture->ranks = mem_alloc(job->rank_count, sizeof(*picture->ranks));
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		picture->ranks[rank].sight = SIGHT_SILENT;
	return picture;
}

void picture_destroy(struct picture *picture)
{
	if (!picture)
		return;
	for (uint32_t i = 0; i < picture->wait_count; i++) {
		free(picture->waits[i].shown.subject);
		free(picture->waits[i].arrived);
		free(picture->waits[i].members);
	}
	for (uint32_t i = 0; i < picture->stack_count; i++)
		free(picture->stacks[i]);
	map_clear(&picture->stack_places, NULL);
	free(picture->threads);
	free(picture->provider);
	free(picture->ranks);
	free(picture);
}

struct rank_sight *picture_rank(struct picture *picture, uint32_t rank)
{
	return &picture->ranks[rank];
}

static bool is_same(const struct wait *wait, const struct node_wait *told)
{
	return wait->shown.kind == told->kind &&
	       wait->generation == told->generation &&
	       !memcmp(wait->name.name, told->name, sizeof(told->name)) &&
	       !strcmp(wait->shown.subject, told->subject);
}

static void take_wait(struct picture *picture, uint32_t node,
		      const struct node_wait *told)
{
	struct wait *wait = picture->waits, *end = wait + picture->wait_count;

	while (wait < end && !is_same(wait, told))
		wait++;
	if (wait == picture->waits + WAITS_SHOWN_MAX)
		return;
	if (wait == end) {
		picture->wait_count++;
		*wait = (struct wait){
			.shown = { .kind = told->kind,
				   .subject = mem_strdup(told->subject) },
			.generation = told->generation,
			.node = node,
			.arrived = mem_alloc(set_bytes(picture), 1),
			.members = mem_alloc(set_bytes(picture), 1),
			.is_unknown = !told->is_whole_job &&
				      told->kind != WAIT_LOOKUP,
		};
		memcpy(wait->name.name, told->name, sizeof(told->name));
		memset(wait->members, told->is_whole_job ? UINT8_MAX : 0,
		       set_bytes(picture));
	}
	wait->shown.seconds = MAX(wait->shown.seconds, told->seconds);
	for (uint32_t i = 0; i < told->count; i++)
		bits_set(wait->arrived, told->arrived[i]);
}

void picture_take_snapshot(struct picture *picture, uint32_t node,
			   const struct msg_snapshot *shot)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(picture->job, node, &count);

	for (uint32_t i = 0; i < count && i < shot->rank_count; i++) {
		picture->ranks[ranks[i]] = shot->ranks[i];
		picture->ranks[ranks[i]].stack = 0;
	}
	for (uint32_t i = 0; i < shot->wait_count; i++)
		take_wait(picture, node, &shot->waits[i]);
	picture->node_count++;
	picture->is_relayed |= shot->stats.relayed_bytes > 0;
	if (shot->stats.provider && !picture->fabric_node_count++)
		picture->provider = mem_strdup(shot->stats.provider);
}

bool picture_next_unknown(struct picture *picture, struct msg_party_name *name,
			  uint32_t *node)
{
	for (uint32_t i = 0; i < picture->wait_count; i++) {
		struct wait *wait = &picture->waits[i];

		if (wait->is_unknown) {
			wait->is_unknown = false;
			*name = wait->name;
			*node = wait->node;
			return true;
		}
	}
	return false;
}

void picture_take_members(struct picture *picture, const struct party *party)
{
	for (struct wait *wait = picture->waits;
	     wait < picture->waits + picture->wait_count; wait++)
		if (!memcmp(wait->name.name, party->name, sizeof(party->name)))
			for (uint32_t i = 0; i < party->rank_count; i++)
				bits_set(wait->members, party->ranks[i]);
}

void picture_excuse(struct picture *picture, uint32_t rank)
{
	for (uint32_t i = 0; i < picture->wait_count; i++)
		bits_clear(picture->waits[i].members, rank);
}

/* From 1. */
static uint16_t place_of_stack(struct picture *picture, const char *text)
{
	size_t len = strnlen(text, STACK_BYTES_MAX);
	char **place = map_get(&picture->stack_places, text, len);

	if (!place && picture->stack_count >= STACKS_MAX - 1) {
		picture->stack_count = STACKS_MAX;
		place = &picture->stacks[STACKS_MAX - 1];
		*place = *place ? *place : mem_strdup(STACKS_TOO_MANY);
	} else if (!place) {
		place = &picture->stacks[picture->stack_count++];
		*place = mem_check(strndup(text, len));
		map_put(&picture->stack_places, text, len, place);
	}
	return (uint16_t) (place - picture->stacks + 1);
}

static void take_threads(struct picture *picture,
			 const struct msg_stacks *stacks, const uint32_t *ranks,
			 uint32_t rank_count)
{
	struct stack_gaps *gaps = &picture->gaps;

	gaps->thread_count += stacks->gaps.thread_count;
	gaps->process_count += stacks->gaps.process_count;
	gaps->lacks_py_spy |= stacks->gaps.lacks_py_spy;
	gaps->py_spy_failed |= stacks->gaps.py_spy_failed;
	for (uint32_t i = 0; i < stacks->thread_count; i++) {
		struct thread_group group = stacks->threads[i];

		if (group.rank >= rank_count || !group.stack ||
		    group.stack > stacks->stack_count ||
		    picture->thread_count == THREAD_GROUPS_MAX) {
			gaps->thread_count += group.count;
			continue;
		}
		group.rank = ranks[group.rank];
		group.stack = place_of_stack(picture,
					     stacks->stacks[group.stack - 1]);
		if (powerof2(picture->thread_count))
			picture->threads = mem_resize(
				picture->threads, 2 * picture->thread_count + 1,
				sizeof(group));
		picture->threads[picture->thread_count++] = group;
	}
}

void picture_take_stacks(struct picture *picture, uint32_t node,
			 const struct msg_stacks *stacks)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(picture->job, node, &count);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t own = stacks && i < stacks->rank_count ?
				       stacks->by_rank[i] :
				       0;

		if (!stacks || (own && own <= stacks->stack_count))
			picture->ranks[ranks[i]].stack = place_of_stack(
				picture, stacks ? stacks->stacks[own - 1] :
						  STACK_NOT_TAKEN);
	}
	if (stacks)
		take_threads(picture, stacks, ranks, count);
}

static char *describe_transport(const struct picture *picture)
{
	const char *relay =
		picture->is_relayed ? ", and in part through srun" : "";

	if (picture->job->node_count == 1)
		return mem_strdup("none, as it has one node");
	if (!picture->provider)
		return mem_printf("tcp%s", relay);
	if (picture->fabric_node_count == picture->node_count)
		return mem_printf("fabric (%s)%s", picture->provider, relay);
	return mem_printf("fabric (%s) on %u nodes, tcp on %u%s",
			  picture->provider, picture->fabric_node_count,
			  picture->node_count - picture->fabric_node_count,
			  relay);
}

struct blob *picture_finish(struct picture *picture,
			    struct status_report report)
{
	struct step_wait waits[WAITS_SHOWN_MAX];
	char *transport = describe_transport(picture);
	struct blob *encoded;

	for (uint32_t i = 0; i < picture->wait_count; i++) {
		struct wait *wait = &picture->waits[i];

		for (size_t byte = 0; byte < set_bytes(picture); byte++)
			wait->members[byte] &= (uint8_t) ~wait->arrived[byte];
		waits[i] = wait->shown;
		waits[i].arrived = wait->arrived;
		waits[i].awaited = wait->members;
		waits[i].arrived_len = waits[i].awaited_len =
			set_bytes(picture);
	}
	report.job = *picture->job;
	report.transport = transport;
	report.ranks = picture->ranks;
	report.rank_count = picture->job->rank_count;
	report.waits = waits;
	report.wait_count = picture->wait_count;
	report.stacks = (const char **) picture->stacks;
	report.stack_count = picture->stack_count;
	report.threads = picture->threads;
	report.thread_count = picture->thread_count;
	report.gaps = picture->gaps;
	encoded = blob_from_record(TYPE_OF(status_report), &report);
	free(transport);
	return encoded;
}
