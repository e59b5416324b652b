/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/hold.h"

#include <string.h>

#include "host/infos.h"
#include "host/server.h"
#include "util/timer.h"

struct hold {
	struct response *response;
	bool released;
};

/* By local rank; NULL until the first is held or released. */
static struct hold *holds;
static uint32_t held_count;

static void release(uint32_t local)
{
	if (holds[local].response)
		response_send(holds[local].response, PMIX_SUCCESS);
	holds[local] = (struct hold){ .released = true };
	server.node->ranks[local].held = false;
}

static void on_overdue(void *arg)
{
	hold_release(NULL, 0);
}

/* A debugger's daemons inherit the setting, as all spawned ranks do. */
static bool prepare(void)
{
	static struct timer *limit;
	const struct node *node = server.node;
	uint32_t seconds =
		node->plan ? 0 : node->step->settings.number[SETTING_HOLD];

	if (seconds && !holds) {
		holds = mem_alloc(node->rank_count, sizeof(*holds));
		limit = timer_new(node->base, on_overdue, NULL);
		timer_start(limit, SECONDS(seconds));
	}
	return seconds;
}

void hold_admit(uint32_t rank, struct response *response)
{
	struct node *node = server.node;
	uint32_t local = node->job->local_rank[rank];

	if (!prepare() || holds[local].released || holds[local].response) {
		response_send(response, PMIX_SUCCESS);
		return;
	}
	holds[local].response = response;
	node->ranks[local].held = true;
	if (++held_count == node->rank_count)
		rpc_tell(node->rpc, NODE_HEAD, CALL_HELD, NULL);
}

static bool is_among(uint32_t rank, const pmix_value_t *whom)
{
	bool is_array = whom->type == PMIX_DATA_ARRAY && whom->data.darray &&
			whom->data.darray->type == PMIX_PROC;
	const pmix_proc_t *procs =
		is_array ? whom->data.darray->array : whom->data.proc;
	size_t count =
		is_array ? whom->data.darray->size : whom->type == PMIX_PROC;

	for (size_t i = 0; procs && i < count; i++)
		if (!strcmp(procs[i].nspace, server.node->job->nspace) &&
		    (procs[i].rank == rank ||
		     procs[i].rank == PMIX_RANK_WILDCARD))
			return true;
	return false;
}

void hold_release(const pmix_info_t *info, size_t count)
{
	const pmix_value_t *whom =
		info_find(info, count, PMIX_EVENT_CUSTOM_RANGE);

	for (uint32_t i = 0; prepare() && i < server.node->rank_count; i++)
		if (!whom || is_among(server.node->ranks[i].rank, whom))
			release(i);
}
