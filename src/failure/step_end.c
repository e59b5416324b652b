/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/step_end.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "conf/names.h"
#include "proto/control.h"
#include "step/node_set.h"
#include "util/log.h"

/* For other nodes' reports, or for the answers that explain a timeout. */
#define GATHER_WAIT MILLISECONDS(150)
/* Of those after which the step goes on. */
#define FAILURES_TOLD_MAX 3
/* A farm of programs looks to us like one job. */
#define APART_TEXT ". If the tasks are meant to run apart, use --mpi=none"
#define MATCH_SIGNAL_SECONDS 1

struct step_end {
	struct view *view;
	enum step_state state;
	struct timer *limit;

	/* The incident that is held, and the nodes if it is about those. */
	struct fault held;
	char *text;
	struct node_set nodes;

	bool code_hidden, warned, impairment_told;
	unsigned failures_told;
	/* The first cause that the user has been told, or NULL; and its charge.
	 */
	char *cause;
	struct fault cause_fault;
	int exit_code;

	const struct step_end_ops *ops;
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

static struct step_facts gather_facts(const struct step_end *step_end)
{
	const struct view *view = step_end->view;
	uint32_t node = step_end->held.node, count = view->job->node_count;
	bool any_lost = membership_count(view->members, FATE_UNREPORTED);

	return (struct step_facts){
		.recovery = view->step->settings.number[SETTING_RECOVERY],
		.spawned = view->plan,
		.in_use = view->in_use,
		.others_wait = view->links && view->idle_count < count,
		.bad_exit = view->bad_exit,
		.cancelled = view->cancelled ||
			     (view->killed && !view_has_survivor(view)),
		.wrapped = step_end->held.incident.flags & EXIT_WRAPPED,
		.node_runs = node < count &&
			     view_node_state(view, node) != NODE_ENDED,
		.code_hidden = step_end->code_hidden,
		.any_lost = any_lost,
		.only_lost_left =
			any_lost &&
			membership_count(view->members,
					 FATE_ENDED | FATE_UNREPORTED) == count,
	};
}

static void hold(struct step_end *step_end, const struct fault *fault,
		 const char *text)
{
	step_end->held = *fault;
	free(step_end->text);
	step_end->text = mem_strdup(text);
	node_set_clear(&step_end->nodes);
}

static void say_held(struct step_end *step_end, const char *before,
		     const char *after)
{
	struct view *view = step_end->view;
	char *nodes = node_set_format(&step_end->nodes, view->job);
	char *line = mem_printf("%s%s%s%s%s", before, nodes, *nodes ? ": " : "",
				step_end->text, after);

	step_end->ops->speaking(step_end->arg);
	srun_say(view->srun, "%s", line);
	view_log_on_node(view, step_end->held.node, line);
	if (!*before && !step_end->cause) {
		step_end->cause = mem_strdup(line);
		step_end->cause_fault = step_end->held;
	}
	free(line);
	free(nodes);
}

static const char *why_it_ends(const struct step_end *step_end)
{
	switch (step_end->held.incident.event) {
	case EVENT_RANK_DIED:
		return "; ending the step, as the others may wait for it: look at that rank's output" APART_TEXT;
	case EVENT_RANK_MISSED:
		return APART_TEXT;
	case EVENT_RANK_ABORTED:
		return step_end->held.incident.flags & EXIT_PMI &&
				       step_end->view->job->rank_count > 1 ?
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

static void say(struct step_end *step_end, unsigned actions)
{
	enum step_event event = step_end->held.incident.event;
	bool impaired = event == EVENT_IMPAIRED || event == EVENT_UNSERVED;

	if (actions & STEP_SAY && impaired && step_end->impairment_told)
		srun_say(
			step_end->view->srun,
			"ending the step, as it needs PMIx or PMI after all: see the warning above");
	else if (actions & STEP_SAY && step_end->state >= STEP_ENDING)
		say_held(step_end, "", why_it_ends(step_end));
	else if (actions & STEP_SAY &&
		 step_end->failures_told++ < FAILURES_TOLD_MAX)
		say_held(step_end, "", "");
	if (!(actions & STEP_WARN) || step_end->warned)
		return;
	say_held(step_end, "warning: ", why_it_goes_on(event));
	step_end->warned = true;
	step_end->impairment_told = impaired;
}

static void tell_of_death(struct step_end *step_end, unsigned actions,
			  const struct fault *fault, const char *text)
{
	struct view *view = step_end->view;
	uint32_t rank = fault->rank;

	if (actions & STEP_TELL_USER &&
	    step_end->failures_told++ < FAILURES_TOLD_MAX)
		srun_say(view->srun, "%s; the others go on", text);
	if (actions & STEP_TELL_USER)
		view_log_on_node(view, fault->node, text);
	if (!(actions & STEP_TELL_SURVIVORS))
		return;
	if (!membership_is_dead(view->members, rank))
		view_note_death(view, rank,
				fault->incident.flags & EXIT_SIGNALLED);
	rpc_tell(view->rpc, NODE_ALL, CALL_RANK_DIED,
		 &(struct msg_death){ fault->rank,
				      fault->incident.wait_status });
	view_tell_session_ranks(
		view, &(struct msg_session_deaths){
			      &rank, 1, fault->incident.wait_status });
}

static void terminate(void *arg)
{
	const struct step_end *step_end = arg;
	const struct view *view = step_end->view;

	srun_signal_step(view->srun, CONTROL_TERMINATE, step_end->exit_code);
	rpc_tell(view->rpc, NODE_ALL, CALL_END_TASKS, NULL);
}

static void on_signal_matched(void *arg, const struct envelope *reply)
{
}

/* sacct shows the highest signal of any node, which would be our SIGTERM. */
static void terminate_behind_cause(struct step_end *step_end)
{
	const struct incident *cause = &step_end->held.incident;
	const struct view *view = step_end->view;
	uint32_t count = 0, *nodes;

	if (cause->event != EVENT_RANK_DIED ||
	    cause->wait_status == WAIT_STATUS_UNKNOWN ||
	    cause->flags & (EXIT_WRAPPED | EXIT_SIGNALLED) ||
	    view->job->node_count == 1 || !WIFSIGNALED(cause->wait_status) ||
	    WTERMSIG(cause->wait_status) >= SIGTERM) {
		terminate(step_end);
		return;
	}
	nodes = mem_alloc(view->job->node_count, sizeof(*nodes));
	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (node != step_end->held.node &&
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
			   .arg = step_end,
		   });
	free(nodes);
}

/* `left` is the state that has led to them. */
static void act(struct step_end *step_end, unsigned actions,
		enum step_state left)
{
	struct view *view = step_end->view;
	bool failed = left == STEP_ABORTING || left >= STEP_FAILING ||
		      actions & STEP_TERMINATE;

	say(step_end, actions);
	if (actions & STEP_SET_CODE && !step_end->exit_code)
		step_end->exit_code = step_end->held.exit_code;
	if (actions & STEP_SPARE)
		rpc_tell(view->rpc, NODE_ALL, CALL_SPARE, NULL);
	if (actions & STEP_TERMINATE) {
		terminate_behind_cause(step_end);
		step_end->ops->terminating(step_end->arg);
	}
	if (actions & (STEP_KILL | STEP_ABANDON))
		srun_signal_step(view->srun,
				 actions & STEP_KILL ? CONTROL_KILL :
						       CONTROL_ABANDON,
				 step_end->exit_code);
	if (actions & STEP_END_FAMILY)
		step_end->ops->family_ends(
			step_end->arg, failed ? CHILD_FAILED : CHILD_CANCELLED,
			failed ? step_end->held.exit_code % SRUN_SUCCESS :
				 128 + SIGKILL);
}

static void decide(struct step_end *step_end, const struct fault *fault,
		   const char *text, bool about_node)
{
	enum step_state left = step_end->state;
	struct step_decision decision =
		step_decide(left, fault->incident, gather_facts(step_end));
	usec_t span = time_in(decision.next, step_end->view->step);

	if (decision.actions & STEP_HOLD)
		hold(step_end, fault, text);
	if (about_node && step_end->text && !strcmp(step_end->text, text))
		node_set_add(&step_end->nodes, step_end->view->job,
			     fault->node);
	if (decision.next != left) {
		log_debug("the step goes from state %d to %d on event %d", left,
			  decision.next, fault->incident.event);
		step_end->state = decision.next;
		timer_stop(step_end->limit);
		if (span)
			timer_start(step_end->limit, span);
	}
	tell_of_death(step_end, decision.actions, fault, text);
	if (decision.actions & STEP_BAN)
		step_end->ops->ban(step_end->arg, fault->node, text);
	if (decision.actions & (STEP_BAN | STEP_TELL_SURVIVORS) &&
	    step_end->view->death_count == step_end->view->job->rank_count)
		step_end->ops->all_died(step_end->arg);
	act(step_end, decision.actions, left);
}

static void take(struct step_end *step_end, const struct fault *fault,
		 const char *text, bool about_node)
{
	static const struct fault change = { .incident.event = EVENT_CHANGE };

	decide(step_end, fault, text, about_node);
	if (fault->incident.event != EVENT_CHANGE)
		decide(step_end, &change, "", false);
}

void step_end_report(struct step_end *step_end, struct fault fault,
		     const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	step_end->code_hidden |= fault.incident.event != EVENT_RANK_DIED;
	take(step_end, &fault, text, false);
	free(text);
}

void step_end_report_node(struct step_end *step_end, enum step_event event,
			  uint32_t node, const char *why)
{
	take(step_end,
	     &(struct fault){ .incident.event = event,
			      .node = node,
			      .exit_code = EXIT_FAILURE },
	     why, true);
}

void step_end_note(struct step_end *step_end, enum step_event event)
{
	take(step_end,
	     &(struct fault){ .incident.event = event,
			      .node = NODE_HEAD,
			      .exit_code = EXIT_FAILURE },
	     "", false);
}

bool step_end_survives(struct step_end *step_end, uint32_t node,
		       const char *why)
{
	if (view_node_state(step_end->view, node) == NODE_JOINED)
		take(step_end,
		     &(struct fault){ .incident.event = EVENT_NODE_GONE,
				      .node = node },
		     why, false);
	return view_is_banned(step_end->view, node);
}

void step_end_lose_node(struct step_end *step_end, uint32_t node)
{
	membership_mark(step_end->view->members, node, FATE_UNREPORTED);
	step_end_note(step_end, EVENT_CHANGE);
}

static void on_time_up(void *arg)
{
	step_end_note(arg, EVENT_TIME_UP);
}

struct step_end *step_end_create(struct view *view,
				 const struct step_end_ops *ops, void *arg)
{
	struct step_end *step_end = mem_new(struct step_end);

	step_end->view = view;
	step_end->limit = timer_new(view->base, on_time_up, step_end);
	step_end->ops = ops;
	step_end->arg = arg;
	return step_end;
}

void step_end_destroy(struct step_end *step_end)
{
	if (!step_end)
		return;
	timer_free(step_end->limit);
	node_set_clear(&step_end->nodes);
	free(step_end->text);
	free(step_end->cause);
	free(step_end);
}

bool step_end_is_near(const struct step_end *step_end)
{
	return step_end->state >= STEP_ABORTING;
}

const char *step_end_cause(const struct step_end *step_end)
{
	return step_end->cause;
}

bool step_end_blames_other_rank(const struct step_end *step_end, uint32_t rank)
{
	return step_end->cause_fault.incident.event == EVENT_RANK_DIED &&
	       step_end->cause_fault.rank != rank;
}

bool step_end_is_decided(const struct step_end *step_end)
{
	return step_end->state >= STEP_BROKEN;
}

int step_end_exit_code(const struct step_end *step_end)
{
	return step_end->exit_code;
}

int exit_code_for(int wait_status)
{
	if (wait_status == WAIT_STATUS_UNKNOWN)
		return EXIT_FAILURE;
	if (WIFSIGNALED(wait_status))
		return 128 + WTERMSIG(wait_status);
	return MAX(WEXITSTATUS(wait_status), EXIT_FAILURE);
}

char *wait_status_phrase(int wait_status)
{
	if (wait_status == WAIT_STATUS_UNKNOWN)
		return mem_strdup("");
	if (WIFSIGNALED(wait_status))
		return mem_printf(" (signal %d, %s)", WTERMSIG(wait_status),
				  strsignal(WTERMSIG(wait_status)));
	return mem_printf(" (exit code %d)", WEXITSTATUS(wait_status));
}
