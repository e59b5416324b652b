/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/debugger_hold.h"

#include <string.h>

#include "host/infos.h"
#include "util/timer.h"

struct hold {
	struct response *response;
	bool released;
};

struct holds {
	struct node *node;
	/* By local rank; NULL until the first is held or released. */
	struct hold *ranks;
	uint32_t held_count;
	struct timer *limit;
};

struct holds *holds_create(struct node *node)
{
	struct holds *holds = mem_new(struct holds);

	holds->node = node;
	return holds;
}

static void release(struct holds *holds, uint32_t local)
{
	if (holds->ranks[local].response)
		response_send(holds->ranks[local].response, PMIX_SUCCESS);
	holds->ranks[local] = (struct hold){ .released = true };
	holds->node->ranks[local].held = false;
}

static void on_overdue(void *arg)
{
	struct holds *holds = arg;

	hold_release(holds, NULL, 0);
}

/* A debugger's daemons inherit the setting, as all spawned ranks do. */
static bool prepare(struct holds *holds)
{
	const struct node *node = holds->node;
	uint32_t seconds =
		node->plan ? 0 : node->step->settings.number[SETTING_HOLD];

	if (seconds && !holds->ranks) {
		holds->ranks =
			mem_alloc(node->rank_count, sizeof(*holds->ranks));
		holds->limit = timer_new(node->base, on_overdue, holds);
		timer_start(holds->limit, SECONDS(seconds));
	}
	return seconds;
}

void hold_admit(struct holds *holds, uint32_t rank, struct response *response)
{
	struct node *node = holds->node;
	uint32_t local = node->job->local_rank[rank];

	if (!prepare(holds) || holds->ranks[local].released ||
	    holds->ranks[local].response) {
		response_send(response, PMIX_SUCCESS);
		return;
	}
	holds->ranks[local].response = response;
	node->ranks[local].held = true;
	if (++holds->held_count == node->rank_count)
		rpc_tell(node->rpc, NODE_HEAD, CALL_HELD, NULL);
}

static bool is_among(struct holds *holds, uint32_t rank,
		     const pmix_value_t *whom)
{
	bool is_array = whom->type == PMIX_DATA_ARRAY && whom->data.darray &&
			whom->data.darray->type == PMIX_PROC;
	const pmix_proc_t *procs =
		is_array ? whom->data.darray->array : whom->data.proc;
	size_t count =
		is_array ? whom->data.darray->size : whom->type == PMIX_PROC;

	for (size_t i = 0; procs && i < count; i++)
		if (!strcmp(procs[i].nspace, holds->node->job->nspace) &&
		    (procs[i].rank == rank ||
		     procs[i].rank == PMIX_RANK_WILDCARD))
			return true;
	return false;
}

void hold_release(struct holds *holds, const pmix_info_t *info, size_t count)
{
	const pmix_value_t *whom =
		info_find(info, count, PMIX_EVENT_CUSTOM_RANGE);

	for (uint32_t i = 0; prepare(holds) && i < holds->node->rank_count; i++)
		if (!whom || is_among(holds, holds->node->ranks[i].rank, whom))
			release(holds, i);
}
