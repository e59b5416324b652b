/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/failure.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

struct failures {
	struct view *view;
	struct verdict *verdict;
	struct needed *needed;
};

static void take_death(const struct failures *failures, struct charge charge,
		       const char *finalize)
{
	struct view *view = failures->view;
	int status = charge.incident.wait_status;
	const char *name = view_node_name(view, charge.node);
	char *how;

	view->processes[charge.rank].state = PROCESS_DIED;
	needed_note_exit(failures->needed, charge.rank,
			 charge.incident.flags | (status ? EXIT_BAD : 0));
	if (status && charge.incident.flags & EXIT_SIGNALLED) {
		if (status == SIGKILL &&
		    view->step->settings.number[SETTING_RECOVERY])
			view->killed = true;
		else
			view->cancelled = true;
	}
	charge.exit_code = exit_code_for(status);
	if (status == WAIT_STATUS_UNKNOWN)
		how = mem_strdup("");
	else if (WIFSIGNALED(status))
		how = mem_printf(" (signal %d, %s)", WTERMSIG(status),
				 strsignal(WTERMSIG(status)));
	else
		how = mem_printf(" (exit code %d)", WEXITSTATUS(status));
	/* srun passes on a second Ctrl-C, which is no rank's fault. */
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
		verdict_report(failures->verdict, charge,
			       "rank %u on %s was interrupted", charge.rank,
			       name);
	else if (charge.incident.flags & EXIT_DISMISSED)
		verdict_report(failures->verdict, charge,
			       "rank %u on %s was ended on a rank's request",
			       charge.rank, name);
	else
		verdict_report(failures->verdict, charge,
			       "rank %u on %s exited without calling %s%s",
			       charge.rank, name, finalize, how);
	free(how);
}

static void on_failure(void *arg, const struct envelope *call)
{
	const struct failures *failures = arg;
	const struct msg_failure *failure = call->message;
	uint32_t node = call->from.address.node, rank = failure->rank;
	int code = failure->code;
	struct charge charge = { { EVENT_RANK_ABORTED, code, failure->flags },
				 node,
				 rank,
				 EXIT_FAILURE };
	const char *text = failure->text,
		   *name = view_node_name(failures->view, node);

	switch (failure->kind) {
	case FAILURE_ABORT:
		/* An exit code has 8 bits, and a failure must not become 0. */
		charge.exit_code = code & 0xff ? code & 0xff :
				   code	       ? EXIT_FAILURE :
						 SRUN_SUCCESS;
		verdict_report(failures->verdict, charge,
			       "rank %u on %s aborted with code %d%s%s", rank,
			       name, code, *text ? ": " : "", text);
		break;
	case FAILURE_DEATH:
		charge.incident.event = EVENT_RANK_DIED;
		take_death(failures, charge, text);
		break;
	case FAILURE_LEFT_EARLY:
		charge.incident.event = EVENT_RANK_DIED;
		charge.exit_code = exit_code_for(code);
		verdict_report(
			failures->verdict, charge,
			"rank %u on %s has finalised while the others have not, and then failed with code %d",
			rank, name, charge.exit_code);
		break;
	case FAILURE_TWO_PROGRAMS:
		charge.incident.event = EVENT_FAULT;
		verdict_report(
			failures->verdict, charge,
			"the task of rank %u on %s runs several MPI programs at once, but only one can be that rank: run them one after another, or use --mpi=none to run each by itself",
			rank, name);
		break;
	case FAILURE_PROTOCOL:
		verdict_report(failures->verdict, charge,
			       "rank %u on %s broke the PMI protocol: %s", rank,
			       name, text);
		break;
	default:
		if (failure->kind == FAILURE_STEPD &&
		    verdict_survives(failures->verdict, node, text))
			break;
		verdict_report_node(failures->verdict, EVENT_FAULT, node, text);
		if (failure->kind == FAILURE_STEPD)
			verdict_lose_node(failures->verdict, node);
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
		needed_note_exit(failures->needed, told->exits[i].rank, flags);
	}
}

struct failures *failures_create(struct view *view, struct verdict *verdict,
				 struct needed *needed)
{
	struct failures *failures = mem_new(struct failures);

	*failures = (struct failures){ view, verdict, needed };
	rpc_serve(view->rpc, CALL_FAILURE, on_failure, failures);
	rpc_serve(view->rpc, CALL_EXITS, on_exits, failures);
	return failures;
}
