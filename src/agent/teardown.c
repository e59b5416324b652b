/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/teardown.h"

#include <unistd.h>

#include "agent/spool.h"
#include "fence/rank_coll.h"
#include "host/host.h"
#include "proto/control.h"
#include "status/limit_report.h"
#include "util/json.h"
#include "util/log.h"
#include "util/timer.h"

#define LINGER_MAX (AGENT_STAY / 2)
#define LINGER_CHECK_INTERVAL MILLISECONDS(10)

/* In their order, of which some may be skipped. */
enum teardown_state {
	TEARDOWN_SERVING,
	/* The tasks have ended, but other nodes or the head may still need us.
	 */
	TEARDOWN_LINGERING,
	/* The files are gone, and the head has been told. Our data is being
	 * taken. */
	TEARDOWN_ANNOUNCED,
	/* The other nodes have all of it. */
	TEARDOWN_DRAINED,
	/* So has the head, or it is gone. */
	TEARDOWN_FINISHED,
};

struct teardown {
	struct node *node;
	struct tasks *tasks;
	struct limit_report *limit_report;
	int spool_lock;
	struct timer *linger_timer, *exit_timer;
	usec_t started_at;
	/* CALL_ALL_DEAD has yet to be sent. */
	bool loss_due, lost_by_slurm;
	enum teardown_state state;
	bool stats_told;
	/* Unacknowledged bytes, as the current stay began. */
	size_t backlog;
	struct caller stats_caller;
};

static void enter(struct teardown *teardown, enum teardown_state state)
{
	log_debug("the agent's shutdown goes from state %d to %d",
		  teardown->state, state);
	teardown->state = MAX(teardown->state, state);
}

static void on_stats_wanted(void *arg, const struct envelope *call)
{
	struct teardown *teardown = arg;

	teardown->stats_caller = call->from;
}

static void report_stats(const struct teardown *teardown)
{
	const struct node *node = teardown->node;
	struct msg_stats stats;

	rank_colls_get_stats(node->rank_colls, &stats);
	rpc_reply(node->rpc, &teardown->stats_caller, CALL_STATS, &stats);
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
		.logs_start = node->step->settings.number[SETTING_LOG_START],
		.logs_end = node->step->settings.number[SETTING_LOG_STEPS],
		.times = node_start_times(node),
		.wait_statuses = mem_alloc(node->rank_count, sizeof(int)),
		.any_succeeded = node->succeeded_at,
		.since_success = clock_now() - node->succeeded_at,
	};

	for (uint32_t i = 0; i < node->rank_count; i++)
		if ((done.wait_statuses[i] = node->ranks[i].wait_status))
			done.count = node->rank_count;
	add_failures(&done, node);
	rank_colls_get_stats(node->rank_colls, &done.stats);
	rpc_tell(node->rpc, NODE_HEAD, CALL_DONE, &done);
	free(done.wait_statuses);
}

static _Noreturn void exit_now(const struct teardown *teardown)
{
	if (teardown_is_announced(teardown) && !teardown->stats_told)
		report_stats(teardown);
	links_destroy(teardown->node->links);
	close(teardown->spool_lock);
	tasks_tell_stepds(teardown->tasks, CONTROL_BYE);
	_exit(EXIT_SUCCESS);
}

static bool is_worth_staying(const struct teardown *teardown)
{
	return teardown->state == TEARDOWN_ANNOUNCED &&
	       !teardown->node->failing &&
	       links_backlog(teardown->node->links) < teardown->backlog &&
	       clock_now() <
		       teardown->started_at + AGENT_STAYS_MAX * AGENT_STAY;
}

static void stay(struct teardown *teardown, usec_t span)
{
	teardown->backlog = links_backlog(teardown->node->links);
	timer_start(teardown->exit_timer, span);
}

static void on_stay_over(void *arg)
{
	struct teardown *teardown = arg;

	if (!is_worth_staying(teardown))
		exit_now(teardown);
	tasks_tell_stepds(teardown->tasks, CONTROL_BUSY);
	stay(teardown, AGENT_STAY);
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
	struct teardown *teardown = arg;
	struct node *node = teardown->node;
	usec_t lingered = MIN(clock_now() - teardown->started_at, LINGER_MAX);

	if (!spool_clean(node->step->server_dir, node->step->client_dir))
		tasks_tell_stepds(teardown->tasks, CONTROL_UNCLEAN);
	if (node->headless) {
		log_without_head(node);
		exit_now(teardown);
	}
	stay(teardown,
	     AGENT_STAY - (node->failing && !step_is_logged(node->step) ?
				   LINGER_MAX :
				   lingered));
	report_done(node);
	enter(teardown, TEARDOWN_ANNOUNCED);
	if (!step_is_logged(node->step))
		links_leave(node->links);
}

static void on_log_lines(void *arg, const struct envelope *call)
{
	const struct msg_lines *told = call->message;
	const struct teardown *teardown = arg;

	for (uint32_t i = 0; i < told->count; i++)
		log_note("%s", told->lines[i]);
	if (teardown_is_announced(teardown))
		links_leave(teardown->node->links);
}

/* A node that is lost has nothing that the survivors would take. */
static bool is_wound_up(const struct teardown *teardown)
{
	const struct node *node = teardown->node;

	return membership_has(node->members, node->self, FATE_LOST) ||
	       rank_colls_wind_up(node->rank_colls);
}

static void linger(void *arg)
{
	struct teardown *teardown = arg;
	const struct node *node = teardown->node;
	/* The head asks for them in the first that it sends. */
	bool stats_unasked = node->step->settings.number[SETTING_STATS] &&
			     !node->head_answered;
	bool may_linger = !node->failing && !node->headless &&
			  clock_now() < teardown->started_at + LINGER_MAX;

	/* A result that a rank here has had must first reach the others. */
	if (teardown->loss_due && (!may_linger || !node->succeeded_at ||
				   !links_backlog(node->links))) {
		teardown->loss_due = false;
		rpc_tell(node->rpc, NODE_HEAD, CALL_ALL_DEAD,
			 &(struct msg_flag){ teardown->lost_by_slurm });
	}
	if (may_linger && (teardown->loss_due || !is_wound_up(teardown) ||
			   node->step_end_due || stats_unasked))
		timer_start(teardown->linger_timer, LINGER_CHECK_INTERVAL);
	else
		host_finish(node->server, announce, teardown);
}

struct teardown *teardown_create(struct node *node, struct tasks *tasks,
				 int spool_lock)
{
	struct teardown *teardown = mem_new(struct teardown);

	*teardown = (struct teardown){
		.node = node,
		.tasks = tasks,
		.limit_report = limit_report_create(node),
		.spool_lock = spool_lock,
		.linger_timer = timer_new(node->base, linger, teardown),
		.exit_timer = timer_new(node->base, on_stay_over, teardown),
	};
	rpc_serve(node->rpc, CALL_LOG_STEP, on_log_lines, teardown);
	rpc_serve(node->rpc, CALL_STATS, on_stats_wanted, teardown);
	return teardown;
}

void teardown_start(struct teardown *teardown, bool counts_as_lost,
		    bool by_slurm)
{
	enter(teardown, TEARDOWN_LINGERING);
	limit_report_finish(teardown->limit_report);
	teardown->loss_due = counts_as_lost;
	teardown->lost_by_slurm = by_slurm;
	teardown->started_at = clock_now();
	links_end_service(teardown->node->links);
	timer_start(teardown->linger_timer, 0);
}

bool teardown_is_announced(const struct teardown *teardown)
{
	return teardown->state >= TEARDOWN_ANNOUNCED;
}

void teardown_drained(struct teardown *teardown)
{
	enter(teardown, TEARDOWN_DRAINED);
	teardown->stats_told = true;
	report_stats(teardown);
}

void teardown_finish(struct teardown *teardown)
{
	enter(teardown, TEARDOWN_FINISHED);
	timer_stop(teardown->exit_timer);
	timer_start(teardown->exit_timer, 0);
}
