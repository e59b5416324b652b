/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/rank_failures.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

struct failures {
	struct view *view;
	struct step_end *step_end;
	struct early_exits *early_exits;
};

static void take_death(const struct failures *failures, struct fault fault,
		       const char *finalize)
{
	struct view *view = failures->view;
	int status = fault.incident.wait_status;
	const char *name = view_node_name(view, fault.node);
	char *how;

	view->processes[fault.rank].state = PROCESS_DIED;
	early_exits_note_exit(failures->early_exits, fault.rank,
			      fault.incident.flags | (status ? EXIT_BAD : 0));
	if (status && fault.incident.flags & EXIT_SIGNALLED) {
		if (status == SIGKILL &&
		    view->step->settings.number[SETTING_RECOVERY])
			view->killed = true;
		else
			view->cancelled = true;
	}
	fault.exit_code = exit_code_for(status);
	how = wait_status_phrase(status);
	/* srun passes on a second Ctrl-C, which is no rank's fault. */
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
		step_end_report(failures->step_end, fault,
				"rank %u on %s was interrupted", fault.rank,
				name);
	else if (fault.incident.flags & EXIT_DISMISSED)
		step_end_report(failures->step_end, fault,
				"rank %u on %s was ended on a rank's request",
				fault.rank, name);
	else
		step_end_report(failures->step_end, fault,
				"rank %u on %s exited without calling %s%s",
				fault.rank, name, finalize, how);
	free(how);
}

static void on_failure(void *arg, const struct envelope *call)
{
	const struct failures *failures = arg;
	const struct msg_failure *failure = call->message;
	uint32_t node = call->from.address.node, rank = failure->rank;
	int code = failure->code;
	struct fault fault = { { EVENT_RANK_ABORTED, code, failure->flags },
			       node,
			       rank,
			       EXIT_FAILURE };
	const char *text = failure->text,
		   *name = view_node_name(failures->view, node);

	switch (failure->kind) {
	case FAILURE_ABORT:
		/* An exit code has 8 bits, and a failure must not become 0. */
		fault.exit_code = code & 0xff ? code & 0xff :
				  code	      ? EXIT_FAILURE :
						SRUN_SUCCESS;
		step_end_report(failures->step_end, fault,
				"rank %u on %s aborted with code %d%s%s", rank,
				name, code, *text ? ": " : "", text);
		break;
	case FAILURE_DEATH:
		fault.incident.event = EVENT_RANK_DIED;
		take_death(failures, fault, text);
		break;
	case FAILURE_LEFT_EARLY:
		fault.incident.event = EVENT_RANK_DIED;
		fault.exit_code = exit_code_for(code);
		step_end_report(
			failures->step_end, fault,
			"rank %u on %s has finalised while the others have not, and then failed with code %d",
			rank, name, fault.exit_code);
		break;
	case FAILURE_TWO_PROGRAMS:
		fault.incident.event = EVENT_FAULT;
		step_end_report(
			failures->step_end, fault,
			"the task of rank %u on %s runs several MPI programs at once, but only one can be that rank: run them one after another, or use --mpi=none to run each by itself",
			rank, name);
		break;
	case FAILURE_PROTOCOL:
		step_end_report(failures->step_end, fault,
				"rank %u on %s broke the PMI protocol: %s",
				rank, name, text);
		break;
	default:
		if (failure->kind == FAILURE_STEPD &&
		    step_end_survives(failures->step_end, node, text))
			break;
		step_end_report_node(failures->step_end, EVENT_FAULT, node,
				     text);
		if (failure->kind == FAILURE_STEPD)
			step_end_lose_node(failures->step_end, node);
	}
}

static void on_exits(void *arg, const struct envelope *call)
{
	const struct failures *failures = arg;
	const struct msg_exits *told = call->message;

	for (uint32_t i = 0; i < told->count; i++) {
		unsigned flags = told->exits[i].flags;

		if (flags & EXIT_BAD && flags & EXIT_SIGNALLED)
			failures->view->cancelled = true;
		else if (flags & EXIT_BAD)
			failures->view->bad_exit = true;
		early_exits_note_exit(failures->early_exits,
				      told->exits[i].rank, flags);
	}
}

struct failures *failures_create(struct view *view, struct step_end *step_end,
				 struct early_exits *early_exits)
{
	struct failures *failures = mem_new(struct failures);

	*failures = (struct failures){ view, step_end, early_exits };
	rpc_serve(view->rpc, CALL_FAILURE, on_failure, failures);
	rpc_serve(view->rpc, CALL_EXITS, on_exits, failures);
	return failures;
}
