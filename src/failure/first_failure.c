/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/first_failure.h"

#include <sys/wait.h>

/* What a node's message may have spent on its way, and an exit unnoticed. */
#define TRANSIT_MAX MILLISECONDS(50)
#define NOTICE_MAX MILLISECONDS(5)

void first_failure_take(struct first_failure *failures,
			const struct msg_done *done)
{
	usec_t now = clock_now();

	for (uint32_t i = 0; i < done->first_count; i++) {
		const struct task_failure *told = &done->first_failed[i];
		usec_t latest = now - MIN(told->age, now - 1);
		struct failure_time one = { told->rank, told->wait_status,
					    latest - MIN(told->doubt, latest),
					    latest };

		if (!failures->first[0].latest ||
		    latest < failures->first[0].latest) {
			failures->first[1] = failures->first[0];
			failures->first[0] = one;
		} else if (!failures->first[1].latest ||
			   latest < failures->first[1].latest) {
			failures->first[1] = one;
		}
	}
	failures->count += done->failed_count;
}

static char *describe(const struct view *view,
		      const struct failure_time *failure)
{
	const char *node =
		view_node_name(view, view->job->rank_node[failure->rank]);
	char *how = wait_status_phrase(failure->wait_status);
	char *text = mem_printf("rank %u on %s%s", failure->rank, node, how);

	free(how);
	return text;
}

/* Of the task itself or, in a shell's code, of its program. */
static bool has_died_of(const struct failure_time *failure, int signal)
{
	int status = failure->wait_status;

	return WIFSIGNALED(status) ? WTERMSIG(status) == signal :
				     WEXITSTATUS(status) == 128 + signal;
}

void first_failure_tell(const struct first_failure *failures,
			const struct view *view,
			const struct step_end *step_end)
{
	const struct failure_time *first = &failures->first[0],
				  *second = &failures->first[1];
	const uint32_t *nodes = view->job->rank_node;
	double lead = (double) (second->latest - first->latest) / SECONDS(1);
	bool is_cancelled = view->was_signalled && !view->is_past_time_limit &&
			    !step_end_is_decided(step_end);
	bool is_sure;
	char *one, *other;

	/*
	 * In recovery, each death is told. Ctrl-C is no rank's fault, and
	 * SIGTERM is how srun -K ends the rest after one failure.
	 */
	if (!second->latest || view->plan || is_cancelled ||
	    view->step->settings.number[SETTING_RECOVERY] ||
	    has_died_of(first, SIGINT) || has_died_of(second, SIGTERM))
		return;
	is_sure = second->earliest >
		  first->latest + (nodes[first->rank] == nodes[second->rank] ?
					   NOTICE_MAX :
					   TRANSIT_MAX);
	if (step_end_cause(step_end) &&
	    (!is_sure || !step_end_blames_other_rank(step_end, first->rank)))
		return;
	one = describe(view, first);
	other = describe(view, second);
	if (is_sure)
		srun_say(view->srun,
			 "%u tasks failed; the first was %s, %.2f s before %s",
			 failures->count, one, lead, other);
	else
		srun_say(
			view->srun,
			"%u tasks failed; it is too close to tell whether the first was %s or %s",
			failures->count, one, other);
	free(one);
	free(other);
}
