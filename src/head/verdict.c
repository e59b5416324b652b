/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/verdict.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/timer.h"
#include "head/inquiry.h"
#include "head/node_set.h"
#include "head/spawner.h"
#include "head/srun.h"

/* For other nodes' reports, or for the answers that explain a timeout. */
#define GATHER_WAIT MILLISECONDS(150)
/* For slurmstepd, which may know why an agent died. */
#define REASON_WAIT MILLISECONDS(800)
/* For slurmctld to act, before the agents kill the tasks themselves. */
#define KILL_WAIT MILLISECONDS(700)

struct verdict {
	struct head *head;
	bool made, abandon, reason_awaited;
	int exit_code;
	/* NULL once it has been said. */
	char *text;
	/* Empty unless the text is about nodes. */
	struct node_set nodes;
	struct timer *gathering, *backstop;
};

static void have_agents_kill(void *arg)
{
	const struct verdict *verdict = arg;

	head_send(verdict->head, NODE_ALL, MESSAGE_KILL, NULL);
}

void verdict_flush(struct verdict *verdict)
{
	struct head *head = verdict->head;
	char *nodes;

	if (!verdict->text)
		return;
	inquiries_flush(head->inquiries);
	nodes = node_set_format(&verdict->nodes, head->job);
	srun_say(head->srun, "%s%s%s", nodes, *nodes ? ": " : "",
		 verdict->text);
	free(nodes);
	free(verdict->text);
	verdict->text = NULL;

	srun_kill_step(head->srun, verdict->exit_code, verdict->abandon);
	timer_start(verdict->backstop, KILL_WAIT);
	spawner_step_failed(head->spawner, verdict->exit_code);
}

static void on_gathered(void *arg)
{
	verdict_flush(arg);
}

struct verdict *verdict_create(struct head *head)
{
	struct verdict *verdict = mem_new(struct verdict);

	verdict->head = head;
	verdict->gathering = timer_new(head->base, on_gathered, verdict);
	verdict->backstop = timer_new(head->base, have_agents_kill, verdict);
	return verdict;
}

void verdict_fail(struct verdict *verdict, int exit_code, const char *format,
		  ...)
{
	va_list args;

	if (verdict->made)
		return;
	verdict->made = true;
	verdict->exit_code = exit_code;
	va_start(args, format);
	verdict->text = mem_vprintf(format, args);
	va_end(args);
	timer_start(verdict->gathering,
		    inquiries_are_open(verdict->head->inquiries) ? GATHER_WAIT :
								   0);
}

void verdict_await_reason(struct verdict *verdict, uint32_t node)
{
	bool first = !verdict->made;

	verdict_fail_node(verdict, node, AGENT_DIED_TEXT, false);
	if (!first)
		return;
	verdict->reason_awaited = true;
	timer_stop(verdict->gathering);
	timer_start(verdict->gathering, REASON_WAIT);
}

void verdict_take_reason(struct verdict *verdict, uint32_t node,
			 const char *why)
{
	if (verdict->reason_awaited && verdict->text &&
	    verdict->nodes.members[node]) {
		free(verdict->text);
		verdict->text = mem_strdup(why);
		verdict->reason_awaited = false;
		timer_stop(verdict->gathering);
		timer_start(verdict->gathering, GATHER_WAIT);
	}
	verdict_fail_node(verdict, node, why, false);
}

void verdict_fail_node(struct verdict *verdict, uint32_t node, const char *why,
		       bool abandon)
{
	if (!verdict->made) {
		verdict->text = mem_strdup(why);
		verdict->made = true;
		verdict->exit_code = EXIT_FAILURE;
		timer_start(verdict->gathering, GATHER_WAIT);
	}
	if (verdict->text && !strcmp(verdict->text, why))
		node_set_add(&verdict->nodes, verdict->head->job, node);

	if (abandon && !verdict->abandon && !verdict->text &&
	    verdict->exit_code)
		srun_kill_step(verdict->head->srun, verdict->exit_code, true);
	verdict->abandon |= abandon;
}

void verdict_cancel(struct verdict *verdict)
{
	if (verdict->made)
		return;
	verdict->made = true;
	spawner_step_failed(verdict->head->spawner, 128 + SIGKILL);
}

bool verdict_is_made(const struct verdict *verdict)
{
	return verdict->made;
}

int verdict_exit_code(const struct verdict *verdict)
{
	return verdict->exit_code;
}

int exit_code_for(int wait_status)
{
	if (wait_status == WAIT_STATUS_UNKNOWN)
		return EXIT_FAILURE;
	if (WIFSIGNALED(wait_status))
		return 128 + WTERMSIG(wait_status);
	return MAX(WEXITSTATUS(wait_status), EXIT_FAILURE);
}
