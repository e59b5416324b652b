/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/heartbeat.h"

#include <stdlib.h>
#include <string.h>

#include "host/notify.h"
#include "host/server.h"
#include "util/log.h"
#include "util/process_state.h"

/* So that a pause is noticed, however long the period is. */
#define CHECK_INTERVAL MILLISECONDS(400)
#define PERIOD_SECONDS_MAX (7 * 24 * 3600)

struct promise {
	struct heartbeats *heartbeats;
	struct rank *rank;
	/* The program that made it. */
	pid_t program;
	char *id;
	pmix_status_t code;
	pmix_data_range_t range;
	uint32_t seconds;
	usec_t checked_at, silence;
	bool is_raised;
	struct deadline next_check;
};

struct heartbeats {
	struct server *server;
	/* By local rank; NULL until the first. */
	struct promise *promises;
};

static void raise_alarm(struct heartbeats *heartbeats,
			const struct promise *promise)
{
	const struct node *node = heartbeats->server->node;

	log_note("rank %u has sent no heartbeat for %u s", promise->rank->rank,
		 promise->seconds);
	rpc_tell(node->rpc, NODE_HEAD, CALL_NO_HEARTBEAT,
		 &(struct msg_no_heartbeat){ promise->rank->rank,
					     promise->seconds });
	notify_about(heartbeats->server, promise->rank, promise->code,
		     promise->range);
}

static void check(void *arg)
{
	struct promise *promise = arg;
	struct heartbeats *heartbeats = promise->heartbeats;
	const struct rank *rank = promise->rank;
	struct deadlines *deadlines = heartbeats->server->node->deadlines;
	usec_t now = deadlines_now(deadlines);

	if (rank->state != RANK_INITIALIZED ||
	    rank->program != promise->program)
		return;
	if (now > promise->checked_at &&
	    !process_is_paused(rank->program ? rank->program : rank->pid))
		promise->silence += now - promise->checked_at;
	promise->checked_at = now;
	/* A beat that is sent once a period comes a little after each. */
	if (!promise->is_raised &&
	    promise->silence > SECONDS(promise->seconds) + CHECK_INTERVAL +
				       DEADLINE_TICK) {
		promise->is_raised = true;
		raise_alarm(heartbeats, promise);
	}
	deadline_start(deadlines, &promise->next_check, CHECK_INTERVAL, check,
		       promise);
}

void heartbeat_note(struct heartbeats *heartbeats, uint32_t rank)
{
	const struct node *node = heartbeats->server->node;
	struct promise *promise =
		heartbeats->promises ?
			&heartbeats->promises[node->job->local_rank[rank]] :
			NULL;

	if (!promise)
		return;
	promise->checked_at = deadlines_now(node->deadlines);
	promise->silence = 0;
	promise->is_raised = false;
}

static pmix_status_t cancel(struct promise *promise, const char *id)
{
	if (id && (!promise->id || strcmp(promise->id, id) != 0))
		return PMIX_ERR_NOT_FOUND;
	deadline_stop(&promise->next_check);
	free(promise->id);
	promise->id = NULL;
	return PMIX_OPERATION_SUCCEEDED;
}

/* A rank has one promise, which a later one replaces. */
static pmix_status_t on_monitor(const pmix_proc_t *proc,
				const pmix_info_t *monitor, pmix_status_t code,
				const pmix_info_t info[], size_t count,
				pmix_info_cbfunc_t done, void *done_arg)
{
	struct heartbeats *heartbeats = server_of_upcalls()->heartbeats;
	int64_t period =
		info_number(info, count, PMIX_MONITOR_HEARTBEAT_TIME, 0);
	int64_t drops =
		info_number(info, count, PMIX_MONITOR_HEARTBEAT_DROPS, 0);
	const char *id = info_text(info, count, PMIX_MONITOR_ID);
	struct rank *rank = server_rank(heartbeats->server, proc);
	struct promise *promise;

	if (!rank)
		return PMIX_ERR_NO_PERMISSIONS;
	if (!heartbeats->promises)
		heartbeats->promises =
			mem_alloc(heartbeats->server->node->rank_count,
				  sizeof(*heartbeats->promises));
	promise = &heartbeats->promises[rank - heartbeats->server->node->ranks];
	if (info_is(monitor, PMIX_MONITOR_CANCEL))
		return cancel(promise,
			      info_text(monitor, 1, PMIX_MONITOR_CANCEL));
	if (!info_is(monitor, PMIX_MONITOR_HEARTBEAT))
		return PMIX_ERR_NOT_SUPPORTED;
	if (period <= 0 || period > PERIOD_SECONDS_MAX || drops < 0 ||
	    drops >= UINT32_MAX / period)
		return PMIX_ERR_BAD_PARAM;

	cancel(promise, NULL);
	*promise = (struct promise){
		.heartbeats = heartbeats,
		.rank = rank,
		.program = rank->program,
		.id = id ? mem_strdup(id) : NULL,
		.code = code ? code : PMIX_MONITOR_HEARTBEAT_ALERT,
		.range = (pmix_data_range_t) info_number(
			info, count, PMIX_RANGE, PMIX_RANGE_NAMESPACE),
		.seconds = (uint32_t) (period * (drops + 1)),
		.checked_at =
			deadlines_now(heartbeats->server->node->deadlines),
	};
	check(promise);
	return PMIX_OPERATION_SUCCEEDED;
}

struct heartbeats *heartbeats_create(struct server *server)
{
	struct heartbeats *heartbeats = mem_new(struct heartbeats);

	heartbeats->server = server;
	return heartbeats;
}

void heartbeat_install(pmix_server_module_t *module)
{
	module->monitor = on_monitor;
}
