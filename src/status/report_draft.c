/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/report_draft.h"

#include <string.h>

#include "status/stack_text.h"
#include "util/bits.h"
#include "util/map.h"

/* The last place is for all that find none. */
#define STACKS_TOO_MANY "(one of too many different stacks)"
#define STACK_NOT_TAKEN STACK_MISSING "pmix-fab-stacks has failed on its node)"

struct wait {
	struct step_wait shown;
	struct msg_proc_set_name name;
	uint32_t generation, node;
	uint8_t *arrived, *members;
	bool is_unknown;
};

struct report_draft {
	const struct job *job;
	struct rank_status *ranks;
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

static size_t set_bytes(const struct report_draft *report_draft)
{
	return howmany((size_t) report_draft->job->rank_count, NBBY);
}

struct report_draft *report_draft_create(const struct job *job)
{
	struct report_draft *report_draft = mem_new(struct report_draft);

	report_draft->job = job;
	report_draft->ranks =
		mem_alloc(job->rank_count, sizeof(*report_draft->ranks));
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		report_draft->ranks[rank].activity = ACTIVITY_SILENT;
	return report_draft;
}

void report_draft_destroy(struct report_draft *report_draft)
{
	if (!report_draft)
		return;
	for (uint32_t i = 0; i < report_draft->wait_count; i++) {
		free(report_draft->waits[i].shown.subject);
		free(report_draft->waits[i].arrived);
		free(report_draft->waits[i].members);
	}
	for (uint32_t i = 0; i < report_draft->stack_count; i++)
		free(report_draft->stacks[i]);
	map_clear(&report_draft->stack_places, NULL);
	free(report_draft->threads);
	free(report_draft->provider);
	free(report_draft->ranks);
	free(report_draft);
}

struct rank_status *report_draft_rank(struct report_draft *report_draft,
				      uint32_t rank)
{
	return &report_draft->ranks[rank];
}

static bool is_same(const struct wait *wait, const struct node_wait *told)
{
	return wait->shown.kind == told->kind &&
	       wait->generation == told->generation &&
	       !memcmp(wait->name.name, told->name, sizeof(told->name)) &&
	       !strcmp(wait->shown.subject, told->subject);
}

static void take_wait(struct report_draft *report_draft, uint32_t node,
		      const struct node_wait *told)
{
	struct wait *wait = report_draft->waits,
		    *end = wait + report_draft->wait_count;

	while (wait < end && !is_same(wait, told))
		wait++;
	if (wait == report_draft->waits + WAITS_SHOWN_MAX)
		return;
	if (wait == end) {
		report_draft->wait_count++;
		*wait = (struct wait){
			.shown = { .kind = told->kind,
				   .subject = mem_strdup(told->subject) },
			.generation = told->generation,
			.node = node,
			.arrived = mem_alloc(set_bytes(report_draft), 1),
			.members = mem_alloc(set_bytes(report_draft), 1),
			.is_unknown = !told->is_whole_job &&
				      told->kind != WAIT_LOOKUP,
		};
		memcpy(wait->name.name, told->name, sizeof(told->name));
		memset(wait->members, told->is_whole_job ? UINT8_MAX : 0,
		       set_bytes(report_draft));
	}
	wait->shown.seconds = MAX(wait->shown.seconds, told->seconds);
	for (uint32_t i = 0; i < told->count; i++)
		bits_set(wait->arrived, told->arrived[i]);
}

void report_draft_take_snapshot(struct report_draft *report_draft,
				uint32_t node, const struct msg_snapshot *shot)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(report_draft->job, node, &count);

	for (uint32_t i = 0; i < count && i < shot->rank_count; i++) {
		report_draft->ranks[ranks[i]] = shot->ranks[i];
		report_draft->ranks[ranks[i]].stack = 0;
	}
	for (uint32_t i = 0; i < shot->wait_count; i++)
		take_wait(report_draft, node, &shot->waits[i]);
	report_draft->node_count++;
	report_draft->is_relayed |= shot->stats.relayed_bytes > 0;
	if (shot->stats.provider && !report_draft->fabric_node_count++)
		report_draft->provider = mem_strdup(shot->stats.provider);
}

bool report_draft_next_unknown(struct report_draft *report_draft,
			       struct msg_proc_set_name *name, uint32_t *node)
{
	for (uint32_t i = 0; i < report_draft->wait_count; i++) {
		struct wait *wait = &report_draft->waits[i];

		if (wait->is_unknown) {
			wait->is_unknown = false;
			*name = wait->name;
			*node = wait->node;
			return true;
		}
	}
	return false;
}

void report_draft_take_members(struct report_draft *report_draft,
			       const struct proc_set *proc_set)
{
	for (struct wait *wait = report_draft->waits;
	     wait < report_draft->waits + report_draft->wait_count; wait++)
		if (!memcmp(wait->name.name, proc_set->name,
			    sizeof(proc_set->name)))
			for (uint32_t i = 0; i < proc_set->rank_count; i++)
				bits_set(wait->members, proc_set->ranks[i]);
}

void report_draft_excuse(struct report_draft *report_draft, uint32_t rank)
{
	for (uint32_t i = 0; i < report_draft->wait_count; i++)
		bits_clear(report_draft->waits[i].members, rank);
}

/* From 1. */
static uint16_t place_of_stack(struct report_draft *report_draft,
			       const char *text)
{
	size_t len = strnlen(text, STACK_BYTES_MAX);
	char **place = map_get(&report_draft->stack_places, text, len);

	if (!place && report_draft->stack_count >= STACKS_MAX - 1) {
		report_draft->stack_count = STACKS_MAX;
		place = &report_draft->stacks[STACKS_MAX - 1];
		*place = *place ? *place : mem_strdup(STACKS_TOO_MANY);
	} else if (!place) {
		place = &report_draft->stacks[report_draft->stack_count++];
		*place = mem_check(strndup(text, len));
		map_put(&report_draft->stack_places, text, len, place);
	}
	return (uint16_t) (place - report_draft->stacks + 1);
}

static void take_threads(struct report_draft *report_draft,
			 const struct msg_stacks *stacks, const uint32_t *ranks,
			 uint32_t rank_count)
{
	struct stack_gaps *gaps = &report_draft->gaps;

	gaps->thread_count += stacks->gaps.thread_count;
	gaps->process_count += stacks->gaps.process_count;
	gaps->lacks_py_spy |= stacks->gaps.lacks_py_spy;
	gaps->py_spy_failed |= stacks->gaps.py_spy_failed;
	for (uint32_t i = 0; i < stacks->thread_count; i++) {
		struct thread_group group = stacks->threads[i];

		if (group.rank >= rank_count || !group.stack ||
		    group.stack > stacks->stack_count ||
		    report_draft->thread_count == THREAD_GROUPS_MAX) {
			gaps->thread_count += group.count;
			continue;
		}
		group.rank = ranks[group.rank];
		group.stack = place_of_stack(report_draft,
					     stacks->stacks[group.stack - 1]);
		if (powerof2(report_draft->thread_count))
			report_draft->threads =
				mem_resize(report_draft->threads,
					   2 * report_draft->thread_count + 1,
					   sizeof(group));
		report_draft->threads[report_draft->thread_count++] = group;
	}
}

void report_draft_take_stacks(struct report_draft *report_draft, uint32_t node,
			      const struct msg_stacks *stacks)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(report_draft->job, node, &count);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t own = stacks && i < stacks->rank_count ?
				       stacks->by_rank[i] :
				       0;

		if (!stacks || (own && own <= stacks->stack_count))
			report_draft->ranks[ranks[i]].stack = place_of_stack(
				report_draft, stacks ? stacks->stacks[own - 1] :
						       STACK_NOT_TAKEN);
	}
	if (stacks)
		take_threads(report_draft, stacks, ranks, count);
}

static char *describe_transport(const struct report_draft *report_draft)
{
	const char *relay =
		report_draft->is_relayed ? ", and in part through srun" : "";

	if (report_draft->job->node_count == 1)
		return mem_strdup("none, as it has one node");
	if (!report_draft->provider)
		return mem_printf("tcp%s", relay);
	if (report_draft->fabric_node_count == report_draft->node_count)
		return mem_printf("fabric (%s)%s", report_draft->provider,
				  relay);
	return mem_printf(
		"fabric (%s) on %u nodes, tcp on %u%s", report_draft->provider,
		report_draft->fabric_node_count,
		report_draft->node_count - report_draft->fabric_node_count,
		relay);
}

struct blob *report_draft_finish(struct report_draft *report_draft,
				 struct status_report report)
{
	struct step_wait waits[WAITS_SHOWN_MAX];
	char *transport = describe_transport(report_draft);
	struct blob *encoded;

	for (uint32_t i = 0; i < report_draft->wait_count; i++) {
		struct wait *wait = &report_draft->waits[i];

		for (size_t byte = 0; byte < set_bytes(report_draft); byte++)
			wait->members[byte] &= (uint8_t) ~wait->arrived[byte];
		waits[i] = wait->shown;
		waits[i].arrived = wait->arrived;
		waits[i].awaited = wait->members;
		waits[i].arrived_len = waits[i].awaited_len =
			set_bytes(report_draft);
	}
	report.job = *report_draft->job;
	report.transport = transport;
	report.ranks = report_draft->ranks;
	report.rank_count = report_draft->job->rank_count;
	report.waits = waits;
	report.wait_count = report_draft->wait_count;
	report.stacks = (const char **) report_draft->stacks;
	report.stack_count = report_draft->stack_count;
	report.threads = report_draft->threads;
	report.thread_count = report_draft->thread_count;
	report.gaps = report_draft->gaps;
	encoded = blob_from_record(TYPE_OF(status_report), &report);
	free(transport);
	return encoded;
}
