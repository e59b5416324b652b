/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/verdict.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "conf/names.h"
#include "head/node_set.h"
#include "proto/control.h"
#include "util/log.h"

/* For other nodes' reports, or for the answers that explain a timeout. */
#define GATHER_WAIT MILLISECONDS(150)
/* Of those after which the step goes on. */
#define FAILURES_TOLD_MAX 3
/* A farm of programs looks to us like one job. */
#define APART_TEXT ". If the tasks are meant to run apart, use --mpi=none"
#define MATCH_SIGNAL_SECONDS 1

struct verdict {
	struct view *view;
	enum step_state state;
	struct timer *limit;

	/* The incident that is held, and the nodes if it is about those. */
	struct charge held;
	char *text;
	struct node_set nodes;

	bool code_hidden, warned, impairment_told;
	unsigned failures_told;
	/* The first cause that the user has been told, or NULL; and its charge.
	 */
	char *cause;
	struct charge cause_charge;
	int exit_code;

	const struct verdict_ops *ops;
	void *arg;
};

/* How long a state may last, or 0 for no limit. */
static usec_t time_in(enum step_state state, const struct step *step)
{
	const usec_t spans[STEP_STATE_COUNT] = {
		[STEP_SHORT] = SECONDS(5),
		[STEP_IMPAIRED] = SECONDS(10),
		[STEP_DOUBTFUL] = SECONDS(10),
		[STEP_SUSPECT] =
			SECONDS(step->settings.number[SETTING_TIMEOUT]),
		[STEP_ABORTING] = MILLISECONDS(500),
		[STEP_HIT] = SECONDS(3),
		[STEP_SIGNALLED] = SECONDS(step->kill_wait + 5),
		[STEP_FAILING] = GATHER_WAIT,
		[STEP_BROKEN] = GATHER_WAIT,
		[STEP_ENDING] = SECONDS(step->kill_wait) + 1,
	};

	return spans[state];
}

static struct step_facts gather_facts(const struct verdict *verdict)
{
	const struct view *view = verdict->view;
	uint32_t node = verdict->held.node, count = view->job->node_count;
	bool any_lost = membership_count(view->members, FATE_UNREPORTED);

	return (struct step_facts){
		.recovery = view->step->settings.number[SETTING_RECOVERY],
		.spawned = view->plan,
		.in_use = view->in_use,
		.others_wait = view->links && view->idle_count < count,
		.bad_exit = view->bad_exit,
		.cancelled = view->cancelled ||
			     (view->killed && !view_has_survivor(view)),
		.wrapped = verdict->held.incident.flags & EXIT_WRAPPED,
		.node_runs = node < count &&
			     view_node_state(view, node) != NODE_ENDED,
		.code_hidden = verdict->code_hidden,
		.any_lost = any_lost,
		.only_lost_left =
			any_lost &&
			membership_count(view->members,
					 FATE_ENDED | FATE_UNREPORTED) == count,
	};
}

static void hold(struct verdict *verdict, const struct charge *charge,
		 const char *text)
{
	verdict->held = *charge;
	free(verdict->text);
	verdict->text = mem_strdup(text);
	node_set_clear(&verdict->nodes);
}

static void say_held(struct verdict *verdict, const char *before,
		     const char *after)
{
	struct view *view = verdict->view;
	char *nodes = node_set_format(&verdict->nodes, view->job);
	char *line = mem_printf("%s%s%s%s%s", before, nodes, *nodes ? ": " : "",
				verdict->text, after);

	verdict->ops->speaking(verdict->arg);
	srun_say(view->srun, "%s", line);
	view_log_on_node(view, verdict->held.node, line);
	if (!*before && !verdict->cause) {
		verdict->cause = mem_strdup(line);
		verdict->cause_charge = verdict->held;
	}
	free(line);
	free(nodes);
}

static const char *why_it_ends(const struct verdict *verdict)
{
	switch (verdict->held.incident.event) {
	case EVENT_RANK_DIED:
		return "; ending the step, as the others may wait for it: look at that rank's output" APART_TEXT;
	case EVENT_RANK_MISSED:
		return APART_TEXT;
	case EVENT_RANK_ABORTED:
		return verdict->held.incident.flags & EXIT_PMI &&
				       verdict->view->job->rank_count > 1 ?
			       "; ending the step" APART_TEXT :
			       "";
	case EVENT_CHILD_FAILED:
		return "; ending the step";
	default:
		return "";
	}
}

static const char *why_it_goes_on(enum step_event event)
{
	if (event == EVENT_RANK_DIED)
		return "; the others go on, but will hang if they wait for it";
	return event == EVENT_UNSERVED ?
		       UNSERVED_NODE_TEXT :
		       "; the step goes on while it uses neither PMIx nor PMI";
}

static void say(struct verdict *verdict, unsigned actions)
{
	enum step_event event = verdict->held.incident.event;
	bool impaired = event == EVENT_IMPAIRED || event == EVENT_UNSERVED;

	if (actions & STEP_SAY && impaired && verdict->impairment_told)
		srun_say(
			verdict->view->srun,
			"ending the step, as it needs PMIx or PMI after all: see the warning above");
	else if (actions & STEP_SAY && verdict->state >= STEP_ENDING)
		say_held(verdict, "", why_it_ends(verdict));
	else if (actions & STEP_SAY &&
		 verdict->failures_told++ < FAILURES_TOLD_MAX)
		say_held(verdict, "", "");
	if (!(actions & STEP_WARN) || verdict->warned)
		return;
	say_held(verdict, "warning: ", why_it_goes_on(event));
	verdict->warned = true;
	verdict->impairment_told = impaired;
}

static void tell_of_death(struct verdict *verdict, unsigned actions,
			  const struct charge *charge, const char *text)
{
	struct view *view = verdict->view;
	uint32_t rank = charge->rank;

	if (actions & STEP_TELL_USER &&
	    verdict->failures_told++ < FAILURES_TOLD_MAX)
		srun_say(view->srun, "%s; the others go on", text);
	if (actions & STEP_TELL_USER)
		view_log_on_node(view, charge->node, text);
	if (!(actions & STEP_TELL_SURVIVORS))
		return;
	if (!membership_is_dead(view->members, rank))
		view_note_death(view, rank,
				charge->incident.flags & EXIT_SIGNALLED);
	rpc_tell(view->rpc, NODE_ALL, CALL_RANK_DIED,
		 &(struct msg_death){ charge->rank,
				      charge->incident.wait_status });
	view_tell_kin(view, &(struct msg_kin_deaths){
				    &rank, 1, charge->incident.wait_status });
}

static void terminate(void *arg)
{
	const struct verdict *verdict = arg;
	const struct view *view = verdict->view;

	srun_signal_step(view->srun, CONTROL_TERMINATE, verdict->exit_code);
	rpc_tell(view->rpc, NODE_ALL, CALL_END_TASKS, NULL);
}

static void on_signal_matched(void *arg, const struct envelope *reply)
{
}

/* sacct shows the highest signal of any node, which would be our SIGTERM. */
static void terminate_behind_cause(struct verdict *verdict)
{
	const struct incident *cause = &verdict->held.incident;
	const struct view *view = verdict->view;
	uint32_t count = 0, *nodes;

	if (cause->event != EVENT_RANK_DIED ||
	    cause->wait_status == WAIT_STATUS_UNKNOWN ||
	    cause->flags & (EXIT_WRAPPED | EXIT_SIGNALLED) ||
	    view->job->node_count == 1 || !WIFSIGNALED(cause->wait_status) ||
	    WTERMSIG(cause->wait_status) >= SIGTERM) {
		terminate(verdict);
		return;
	}
	nodes = mem_alloc(view->job->node_count, sizeof(*nodes));
	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (node != verdict->held.node &&
		    view_node_state(view, node) == NODE_JOINED)
			nodes[count++] = node;
	rpc_gather(view->rpc, nodes, count,
		   &(struct rpc_request){
			   REQUEST(CALL_MATCH_SIGNAL,
				   &(struct msg_cause){ (uint32_t) WTERMSIG(
					   cause->wait_status) }),
			   .timeout = MATCH_SIGNAL_SECONDS,
			   .reply = on_signal_matched,
			   .done = terminate,
			   .arg = verdict,
		   });
	free(nodes);
}

/* `left` is the state that has led to them. */
static void act(struct verdict *verdict, unsigned actions, enum step_state left)
{
	struct view *view = verdict->view;
	bool failed = left == STEP_ABORTING || left >= STEP_FAILING ||
		      actions & STEP_TERMINATE;

	say(verdict, actions);
	if (actions & STEP_SET_CODE && !verdict->exit_code)
		verdict->exit_code = verdict->held.exit_code;
	if (actions & STEP_SPARE)
		rpc_tell(view->rpc, NODE_ALL, CALL_SPARE, NULL);
	if (actions & STEP_TERMINATE) {
		terminate_behind_cause(verdict);
		verdict->ops->terminating(verdict->arg);
	}
	if (actions & (STEP_KILL | STEP_ABANDON))
		srun_signal_step(view->srun,
				 actions & STEP_KILL ? CONTROL_KILL :
						       CONTROL_ABANDON,
				 verdict->exit_code);
	if (actions & STEP_END_FAMILY)
		verdict->ops->family_ends(
			verdict->arg, failed ? CHILD_FAILED : CHILD_CANCELLED,
			failed ? verdict->held.exit_code % SRUN_SUCCESS :
				 128 + SIGKILL);
}

static void decide(struct verdict *verdict, const struct charge *charge,
		   const char *text, bool about_node)
{
	enum step_state left = verdict->state;
	struct step_decision decision =
		step_decide(left, charge->incident, gather_facts(verdict));
	usec_t span = time_in(decision.next, verdict->view->step);

	if (decision.actions & STEP_HOLD)
		hold(verdict, charge, text);
	if (about_node && verdict->text && !strcmp(verdict->text, text))
		node_set_add(&verdict->nodes, verdict->view->job, charge->node);
	if (decision.next != left) {
		log_debug("the step goes from state %d to %d on event %d", left,
			  decision.next, charge->incident.event);
		verdict->state = decision.next;
		timer_stop(verdict->limit);
		if (span)
			timer_start(verdict->limit, span);
	}
	tell_of_death(verdict, decision.actions, charge, text);
	if (decision.actions & STEP_BAN)
		verdict->ops->ban(verdict->arg, charge->node, text);
	if (decision.actions & (STEP_BAN | STEP_TELL_SURVIVORS) &&
	    verdict->view->death_count == verdict->view->job->rank_count)
		verdict->ops->all_died(verdict->arg);
	act(verdict, decision.actions, left);
}

static void take(struct verdict *verdict, const struct charge *charge,
		 const char *text, bool about_node)
{
	static const struct charge change = { .incident.event = EVENT_CHANGE };

	decide(verdict, charge, text, about_node);
	if (charge->incident.event != EVENT_CHANGE)
		decide(verdict, &change, "", false);
}

void verdict_report(struct verdict *verdict, struct charge charge,
		    const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	verdict->code_hidden |= charge.incident.event != EVENT_RANK_DIED;
	take(verdict, &charge, text, false);
	free(text);
}

void verdict_report_node(struct verdict *verdict, enum step_event event,
			 uint32_t node, const char *why)
{
	take(verdict,
	     &(struct charge){ .incident.event = event,
			       .node = node,
			       .exit_code = EXIT_FAILURE },
	     why, true);
}

void verdict_note(struct verdict *verdict, enum step_event event)
{
	take(verdict,
	     &(struct charge){ .incident.event = event,
			       .node = NODE_HEAD,
			       .exit_code = EXIT_FAILURE },
	     "", false);
}

bool verdict_survives(struct verdict *verdict, uint32_t node, const char *why)
{
	if (view_node_state(verdict->view, node) == NODE_JOINED)
		take(verdict,
		     &(struct charge){ .incident.event = EVENT_NODE_GONE,
				       .node = node },
		     why, false);
	return view_is_banned(verdict->view, node);
}

void verdict_lose_node(struct verdict *verdict, uint32_t node)
{
	membership_mark(verdict->view->members, node, FATE_UNREPORTED);
	verdict_note(verdict, EVENT_CHANGE);
}

static void on_time_up(void *arg)
{
	verdict_note(arg, EVENT_TIME_UP);
}

struct verdict *verdict_create(struct view *view, const struct verdict_ops *ops,
			       void *arg)
{
	struct verdict *verdict = mem_new(struct verdict);

	verdict->view = view;
	verdict->limit = timer_new(view->base, on_time_up, verdict);
	verdict->ops = ops;
	verdict->arg = arg;
	return verdict;
}

void verdict_destroy(struct verdict *verdict)
{
	if (!verdict)
		return;
	timer_free(verdict->limit);
	node_set_clear(&verdict->nodes);
	free(verdict->text);
	free(verdict->cause);
	free(verdict);
}

bool verdict_is_near(const struct verdict *verdict)
{
	return verdict->state >= STEP_ABORTING;
}

const char *verdict_cause(const struct verdict *verdict)
{
	return verdict->cause;
}

bool verdict_blames_other_rank(const struct verdict *verdict, uint32_t rank)
{
	return verdict->cause_charge.incident.event == EVENT_RANK_DIED &&
	       verdict->cause_charge.rank != rank;
}

bool verdict_is_made(const struct verdict *verdict)
{
	return verdict->state >= STEP_BROKEN;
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
