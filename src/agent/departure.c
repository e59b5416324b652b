/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/departure.h"

#include <unistd.h>

#include "agent/spool.h"
#include "host/host.h"
#include "node/meeting.h"
#include "proto/control.h"
#include "util/json.h"
#include "util/log.h"
#include "util/timer.h"

#define LINGER_MAX (AGENT_STAY / 2)
#define LINGER_CHECK_INTERVAL MILLISECONDS(10)

/* In their order, of which some may be skipped. */
enum departure_state {
	DEPARTURE_SERVING,
	/* The tasks have ended, but other nodes or the head may still need us.
	 */
	DEPARTURE_LINGERING,
	/* The files are gone, and the head has been told. Our data is being
	 * taken. */
	DEPARTURE_ANNOUNCED,
	/* The other nodes have all of it. */
	DEPARTURE_DRAINED,
	/* So has the head, or it is gone. */
	DEPARTURE_FINISHED,
};

struct departure {
	struct node *node;
	struct tasks *tasks;
	int spool_lock;
	struct timer *linger_timer, *exit_timer;
	usec_t started_at;
	/* CALL_ALL_DEAD has yet to be sent. */
	bool loss_due, lost_by_slurm;
	enum departure_state state;
	bool stats_told;
	/* Unacknowledged bytes, as the current stay began. */
	size_t backlog;
	struct caller stats_caller;
};

static void enter(struct departure *departure, enum departure_state state)
{
	log_debug("the agent's shutdown goes from state %d to %d",
		  departure->state, state);
	departure->state = MAX(departure->state, state);
}

static void on_stats_wanted(void *arg, const struct envelope *call)
{
	struct departure *departure = arg;

	departure->stats_caller = call->from;
}

static void report_stats(const struct departure *departure)
{
	const struct node *node = departure->node;
	struct msg_stats stats;

	meetings_get_stats(node->meetings, &stats);
	rpc_reply(node->rpc, &departure->stats_caller, CALL_STATS, &stats);
}

static void add_failures(struct msg_done *done, const struct node *node)
{
	const struct rank *first[2] = { NULL, NULL };
	usec_t now = clock_now();

	for (const struct rank *rank = node->ranks;
	     rank < node->ranks + node->rank_count; rank++) {
		if (!rank->has_failed)
			continue;
		done->failed_count++;
		if (!first[0] || rank->exited_at < first[0]->exited_at) {
			first[1] = first[0];
			first[0] = rank;
		} else if (!first[1] || rank->exited_at < first[1]->exited_at) {
			first[1] = rank;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(first) && first[i]; i++)
		done->first_failed[done->first_count++] = (struct task_failure){
			first[i]->rank, first[i]->wait_status,
			now - first[i]->exited_at,
			(uint32_t) first[i]->exit_doubt
		};
}

static void report_done(const struct node *node)
{
	struct task_failure first_failed[2];
	struct msg_done done = {
		.first_failed = first_failed,
		.was_signalled = node->was_signalled,
		.times = node_start_times(node),
		.wait_statuses = mem_alloc(node->rank_count, sizeof(int)),
		.any_succeeded = node->succeeded_at,
		.since_success = clock_now() - node->succeeded_at,
	};

	for (uint32_t i = 0; i < node->rank_count; i++)
		if ((done.wait_statuses[i] = node->ranks[i].wait_status))
			done.count = node->rank_count;
	add_failures(&done, node);
	meetings_get_stats(node->meetings, &done.stats);
	rpc_tell(node->rpc, NODE_HEAD, CALL_DONE, &done);
	free(done.wait_statuses);
}

static _Noreturn void exit_now(const struct departure *departure)
{
	if (departure_is_announced(departure) && !departure->stats_told)
		report_stats(departure);
	links_destroy(departure->node->links);
	close(departure->spool_lock);
	tasks_tell_stepds(departure->tasks, CONTROL_BYE);
	_exit(EXIT_SUCCESS);
}

static bool is_worth_staying(const struct departure *departure)
{
	return departure->state == DEPARTURE_ANNOUNCED &&
	       !departure->node->failing &&
	       links_backlog(departure->node->links) < departure->backlog &&
	       clock_now() <
		       departure->started_at + AGENT_STAYS_MAX * AGENT_STAY;
}

static void stay(struct departure *departure, usec_t span)
{
	departure->backlog = links_backlog(departure->node->links);
	timer_start(departure->exit_timer, span);
}

static void on_stay_over(void *arg)
{
	struct departure *departure = arg;

	if (!is_worth_staying(departure))
		exit_now(departure);
	tasks_tell_stepds(departure->tasks, CONTROL_BUSY);
	stay(departure, AGENT_STAY);
}

/* As when a batch job is killed. The first node says what little it knows. */
static void log_without_head(const struct node *node)
{
	const struct job *job = node->job;
	struct json_object *all;
	char *line;

	if (node->self || !node->step->settings.number[SETTING_LOG_STEPS])
		return;
	all = json_start();
	json_add_step(all, "step", job->job_id, job->step_id);
	json_add_number(all, "nodes", job->node_count);
	json_add_number(all, "ranks", job->rank_count);
	json_add_text(all, "end", "without srun");
	line = json_to_line(all);
	log_note("%s", line);
	free(line);
}

/* The files go first, so that they are gone when srun exits. */
static void announce(void *arg)
{
	struct departure *departure = arg;
	struct node *node = departure->node;
	usec_t lingered = MIN(clock_now() - departure->started_at, LINGER_MAX);

	if (!spool_clean(node->step->server_dir, node->step->client_dir))
		tasks_tell_stepds(departure->tasks, CONTROL_UNCLEAN);
	if (node->headless) {
		log_without_head(node);
		exit_now(departure);
	}
	stay(departure, AGENT_STAY - (node->failing ? LINGER_MAX : lingered));
	report_done(node);
	enter(departure, DEPARTURE_ANNOUNCED);
	if (!step_is_logged(node->step))
		links_leave(node->links);
}

static void on_log_lines(void *arg, const struct envelope *call)
{
	const struct msg_lines *told = call->message;
	const struct departure *departure = arg;

	for (uint32_t i = 0; i < told->count; i++)
		log_note("%s", told->lines[i]);
	if (departure_is_announced(departure))
		links_leave(departure->node->links);
}

/* A node that is lost has nothing that the survivors would take. */
static bool is_wound_up(const struct departure *departure)
{
	const struct node *node = departure->node;

	return membership_has(node->members, node->self, FATE_LOST) ||
	       meetings_wind_up(node->meetings);
}

static void linger(void *arg)
{
	struct departure *departure = arg;
	const struct node *node = departure->node;
	/* The head asks for them in the first that it sends. */
	bool stats_unasked = node->step->settings.number[SETTING_STATS] &&
			     !node->head_answered;
	bool may_linger = !node->failing && !node->headless &&
			  clock_now() < departure->started_at + LINGER_MAX;

	/* A result that a rank here has had must first reach the others. */
	if (departure->loss_due && (!may_linger || !node->succeeded_at ||
				    !links_backlog(node->links))) {
		departure->loss_due = false;
		rpc_tell(node->rpc, NODE_HEAD, CALL_ALL_DEAD,
			 &(struct msg_flag){ departure->lost_by_slurm });
	}
	if (may_linger && (departure->loss_due || !is_wound_up(departure) ||
			   node->verdict_due || stats_unasked))
		timer_start(departure->linger_timer, LINGER_CHECK_INTERVAL);
	else
		host_finish(node->server, announce, departure);
}

struct departure *departure_create(struct node *node, struct tasks *tasks,
				   int spool_lock)
{
	struct departure *departure = mem_new(struct departure);

	*departure = (struct departure){
		.node = node,
		.tasks = tasks,
		.spool_lock = spool_lock,
		.linger_timer = timer_new(node->base, linger, departure),
		.exit_timer = timer_new(node->base, on_stay_over, departure),
	};
	rpc_serve(node->rpc, CALL_LOG_STEP, on_log_lines, departure);
	rpc_serve(node->rpc, CALL_STATS, on_stats_wanted, departure);
	return departure;
}

void departure_start(struct departure *departure, bool counts_as_lost,
		     bool by_slurm)
{
	enter(departure, DEPARTURE_LINGERING);
	departure->loss_due = counts_as_lost;
	departure->lost_by_slurm = by_slurm;
	departure->started_at = clock_now();
	links_end_service(departure->node->links);
	timer_start(departure->linger_timer, 0);
}

bool departure_is_announced(const struct departure *departure)
{
	return departure->state >= DEPARTURE_ANNOUNCED;
}

void departure_drained(struct departure *departure)
{
	enter(departure, DEPARTURE_DRAINED);
	departure->stats_told = true;
	report_stats(departure);
}

void departure_finish(struct departure *departure)
{
	enter(departure, DEPARTURE_FINISHED);
	timer_stop(departure->exit_timer);
	timer_start(departure->exit_timer, 0);
}
