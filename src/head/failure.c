/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/failure.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "head/srun.h"
#include "head/verdict.h"

/* In recovery; later deaths are told only to the ranks. */
#define DEATHS_TOLD_MAX 3

static char *describe_death(const struct head *head, uint32_t rank,
			    int wait_status, const char *finalize)
{
	char *how, *text;

	if (wait_status == WAIT_STATUS_UNKNOWN)
		how = mem_strdup("");
	else if (WIFSIGNALED(wait_status))
		how = mem_printf(" (signal %d, %s)", WTERMSIG(wait_status),
				 strsignal(WTERMSIG(wait_status)));
	else
		how = mem_printf(" (exit code %d)", WEXITSTATUS(wait_status));
	text = mem_printf("rank %u on %s exited without calling %s%s", rank,
			  head_node_name(head, head->job->rank_node[rank]),
			  finalize, how);
	free(how);
	return text;
}

static void tell_survivors(struct head *head, uint32_t rank, int wait_status)
{
	struct writer out = { 0 };
	struct blob *body;

	put_u32(&out, rank);
	put_u32(&out, (uint32_t) wait_status);
	body = blob_from_writer(&out);
	head_send(head, NODE_ALL, MESSAGE_RANK_DIED, body);
	blob_unref(body);
}

static void take_death(struct head *head, uint32_t rank, int wait_status,
		       const char *finalize)
{
	char *text = describe_death(head, rank, wait_status, finalize);

	head->process_states[rank] = PROCESS_DIED;
	if (!head->step->settings.number[SETTING_RECOVERY]) {
		/* srun passes on a second Ctrl-C, which is no rank's fault. */
		if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT)
			verdict_fail(
				head->verdict, exit_code_for(wait_status),
				"ending the step, as rank %u on %s was interrupted",
				rank,
				head_node_name(head,
					       head->job->rank_node[rank]));
		else
			verdict_fail(
				head->verdict, exit_code_for(wait_status),
				"%s; ending the step, as the others may wait for it: look at that rank's output",
				text);
	} else if (!verdict_is_made(head->verdict)) {
		if (head->death_count++ < DEATHS_TOLD_MAX)
			srun_say(head->srun, "%s; the others go on", text);
		tell_survivors(head, rank, wait_status);
	}
	free(text);
}

bool failure_take(struct head *head, uint32_t node, struct reader *in)
{
	enum failure_kind kind = get_below(in, FAILURE_KIND_COUNT);
	uint32_t rank = get_below(in, head->job->rank_count);
	int code = (int) get_u32(in);
	const char *text = get_text(in), *name = head_node_name(head, node);

	if (!reader_done(in))
		return false;
	switch (kind) {
	case FAILURE_ABORT:
		/* An exit code has 8 bits, and a failure must not become 0. */
		verdict_fail(head->verdict,
			     code & 0xff ? code & 0xff : code != 0,
			     "rank %u on %s aborted with code %d%s%s", rank,
			     name, code, *text ? ": " : "", text);
		break;
	case FAILURE_DEATH:
		take_death(head, rank, code, text);
		break;
	case FAILURE_CANCELLED:
		verdict_cancel(head->verdict);
		break;
	case FAILURE_PROTOCOL:
		verdict_fail(
			head->verdict, EXIT_FAILURE,
			"rank %u on %s broke the PMI protocol: %s; if it does not mean to use PMI_FD, set SLURM_PMIX_FAB_PMI=no",
			rank, name, text);
		break;
	default:
		verdict_fail_node(head->verdict, node, text,
				  kind == FAILURE_STEPD);
	}
	return true;
}
