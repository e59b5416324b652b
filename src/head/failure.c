/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/failure.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "head/needed.h"
#include "head/verdict.h"

static void take_death(struct head *head, struct charge charge,
		       const char *finalize)
{
	int status = charge.incident.wait_status;
	const char *name = head_node_name(head, charge.node);
	char *how;

	head->process_states[charge.rank] = PROCESS_DIED;
	needed_note_exit(head->needed, charge.rank,
			 charge.incident.flags | (status ? EXIT_BAD : 0));
	head->cancelled |= status && charge.incident.flags & EXIT_SIGNALLED;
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
		verdict_report(head->verdict, charge,
			       "rank %u on %s was interrupted", charge.rank,
			       name);
	else
		verdict_report(head->verdict, charge,
			       "rank %u on %s exited without calling %s%s",
			       charge.rank, name, finalize, how);
	free(how);
}

bool failure_take(struct head *head, uint32_t node, struct reader *in)
{
	enum failure_kind kind = get_below(in, FAILURE_KIND_COUNT);
	uint32_t rank = get_below(in, head->job->rank_count);
	int code = (int) get_u32(in);
	struct charge charge = { { EVENT_RANK_ABORTED, code, get_u32(in) },
				 node,
				 rank,
				 EXIT_FAILURE };
	const char *text = get_text(in), *name = head_node_name(head, node);

	if (!reader_done(in))
		return false;
	switch (kind) {
	case FAILURE_ABORT:
		/* An exit code has 8 bits, and a failure must not become 0. */
		charge.exit_code = code & 0xff ? code & 0xff : code != 0;
		verdict_report(head->verdict, charge,
			       "rank %u on %s aborted with code %d%s%s", rank,
			       name, code, *text ? ": " : "", text);
		break;
	case FAILURE_DEATH:
		charge.incident.event = EVENT_RANK_DIED;
		take_death(head, charge, text);
		break;
	case FAILURE_PROTOCOL:
		verdict_report(head->verdict, charge,
			       "rank %u on %s broke the PMI protocol: %s", rank,
			       name, text);
		break;
	default:
		verdict_report_node(head->verdict, EVENT_FAULT, node, text);
		if (kind == FAILURE_STEPD)
			head_node_lost(head, node);
	}
	return true;
}

bool failure_take_exits(struct head *head, struct reader *in)
{
	for (uint32_t left = get_count(in, 2 * sizeof(uint32_t)); left;
	     left--) {
		uint32_t rank = get_below(in, head->job->rank_count);
		unsigned flags = get_u32(in);

		if (in->failed)
			break;
		if (flags & EXIT_BAD)
			*(flags & EXIT_SIGNALLED ? &head->cancelled :
						   &head->bad_exit) = true;
		needed_note_exit(head->needed, rank, flags);
	}
	return reader_done(in);
}
