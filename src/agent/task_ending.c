/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/task_ending.h"

#include <signal.h>
#include <unistd.h>

#include "conf/names.h"
#include "host/host.h"
#include "util/log.h"
#include "util/text.h"
#include "util/timer.h"

#define LINE_BYTES 1024
/* For slurmctld to signal the tasks, before we do. */
#define SLURM_WAIT SECONDS(2)
/* For a program to exit, once it has returned from its abort. */
#define ABORTER_WAIT SECONDS(1)
#define WATCH_INTERVAL MILLISECONDS(250)

struct ending {
	struct node *node;
	struct tasks *tasks;
	enum agent_state state;
	/* Of the first failure that has not been spared, or NULL. */
	char *why;
	struct timer *limit, *watch, *aborters;
	usec_t silence;
};

static void say(const struct ending *ending, const char *why)
{
	char line[LINE_BYTES];
	char *text = mem_printf("%s: %s", node_name(ending->node), why);

	text_escape(line, sizeof(line), text);
	free(text);
	log_note("%s", line);
	text = mem_printf(MESSAGE_PREFIX "%s\n", line);
	tasks_print(ending->tasks, text);
	free(text);
}

static void kill_aborters(void *arg)
{
	const struct ending *ending = arg;
	const struct node *node = ending->node;

	for (uint32_t i = 0; i < node->rank_count; i++)
		if (node->ranks[i].aborted && node->ranks[i].connection_count)
			exits_signal_rank(tasks_exits(ending->tasks),
					  &node->ranks[i], SIGKILL);
}

static void enter(struct ending *ending, enum agent_state state)
{
	log_debug("the agent goes from state %d to %d", ending->state, state);
	ending->state = state;
	ending->node->failing = state >= AGENT_STEP_ENDING;
	timer_stop(ending->limit);
	if (state == AGENT_STEP_ENDING)
		timer_start(ending->limit, SLURM_WAIT);
	else if (state == AGENT_TERMINATED)
		timer_start(ending->limit,
			    SECONDS(ending->node->step->kill_wait));
}

static bool is_in_use(const struct node *node)
{
	bool initialised = false, running = false;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		initialised |= node->ranks[i].state >= RANK_INITIALIZED;
		running |= !node->ranks[i].exited;
	}
	return initialised && running;
}

void ending_note(struct ending *ending, enum agent_event event, const char *why)
{
	struct node *node = ending->node;
	struct exits *exits = tasks_exits(ending->tasks);
	struct agent_decision decision =
		agent_decide(ending->state, event,
			     (struct agent_facts){
				     .headless = node->headless,
				     .recovery = node_recovers(node),
				     .alone = node->job->rank_count == 1,
				     .in_use = is_in_use(node),
				     .needed = node->is_needed || node->plan });

	if (decision.actions & AGENT_GIVE_UP) {
		log_error("%s", why);
		_exit(EXIT_FAILURE);
	}
	if (why && !ending->why)
		ending->why = mem_strdup(why);
	if (decision.next != ending->state)
		enter(ending, decision.next);
	if (decision.actions & AGENT_WATCH_HEAD)
		ending_watch_head(ending, SILENCE_WHEN_NEEDED);
	if (decision.actions & AGENT_SAY && ending->why)
		say(ending, ending->why);
	if (decision.actions & AGENT_SAY_LOST)
		log_note(
			"this node is cut off from srun, and so counts as lost: killing its tasks");
	if (decision.actions & AGENT_TERMINATE)
		exits_signal(exits, SIGTERM);
	if (decision.actions & AGENT_TERMINATE_IF_SPARED)
		exits_terminate_if_spared(exits);
	if (decision.actions & AGENT_KILL)
		exits_signal(exits, SIGKILL);
	if (decision.actions & AGENT_RELEASE)
		host_release_aborters(node->server);
	if (ending->state != AGENT_SERVING)
		return;
	if (decision.actions & AGENT_RELEASE)
		timer_start(ending->aborters, ABORTER_WAIT);
	free(ending->why);
	ending->why = NULL;
}

static void on_time_up(void *arg)
{
	ending_note(arg, AGENT_TIME_UP, NULL);
}

static void check_head(void *arg)
{
	struct ending *ending = arg;
	enum tcp_health health =
		links_health(ending->node->links, LINK_HEAD, ending->silence);

	if (health == TCP_HEALTH_SENDING)
		timer_start(ending->watch, WATCH_INTERVAL);
	else if (health == TCP_HEALTH_SILENT)
		ending_note(
			ending, AGENT_HEAD_SILENT,
			"srun's host has stopped answering, while ranks wait");
}

void ending_watch_head(struct ending *ending, usec_t limit)
{
	ending->silence = limit;
	if (!ending->node->headless)
		timer_start(ending->watch, WATCH_INTERVAL);
}

struct ending *ending_create(struct node *node, struct tasks *tasks)
{
	struct ending *ending = mem_new(struct ending);

	*ending = (struct ending){
		.node = node,
		.tasks = tasks,
		.limit = timer_new(node->base, on_time_up, ending),
		.watch = timer_new(node->base, check_head, ending),
		.aborters = timer_new(node->base, kill_aborters, ending),
	};
	return ending;
}
