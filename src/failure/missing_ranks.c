/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/missing_ranks.h"

#include "util/builder.h"

static bool says_more(struct missing_rank a, struct missing_rank b)
{
	return a.absence != b.absence ? a.absence > b.absence : a.rank < b.rank;
}

void missing_ranks_name(struct missing_ranks *missing_ranks,
			struct missing_rank missing_rank)
{
	for (uint32_t i = 0; i < missing_ranks->named_count; i++) {
		if (says_more(missing_rank, missing_ranks->named[i])) {
			struct missing_rank displaced = missing_ranks->named[i];

			missing_ranks->named[i] = missing_rank;
			missing_rank = displaced;
		}
	}
	if (missing_ranks->named_count < ABSENT_NAMED_MAX)
		missing_ranks->named[missing_ranks->named_count++] =
			missing_rank;
}

static enum absence absence_of_node(const struct view *view, uint32_t node)
{
	if (view_node_state(view, node) == NODE_AWAITED)
		return ABSENCE_NO_AGENT;
	if (view_node_state(view, node) == NODE_JOINED)
		return ABSENCE_NO_ANSWER;
	return membership_has(view->members, node, FATE_VANISHED) ?
		       ABSENCE_CUT_SHORT :
		       ABSENCE_EXITED;
}

void missing_ranks_add_node(struct missing_ranks *missing_ranks,
			    const struct view *view,
			    const struct proc_set *proc_set, uint32_t node)
{
	enum absence absence = absence_of_node(view, node);
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(view->job, node, &count);

	for (uint32_t i = 0; i < count; i++) {
		if (proc_set_has(proc_set, ranks[i]) &&
		    !membership_is_dead(view->members, ranks[i])) {
			missing_ranks->count++;
			missing_ranks_name(
				missing_ranks,
				(struct missing_rank){ ranks[i], absence });
		}
	}
}

static const char *absence_in_words(enum absence absence,
				    enum proc_set_kind kind)
{
	static const char *const words[ABSENCE_COUNT] = {
		[ABSENCE_RUNNING] = "is running, but has not entered it",
		[ABSENCE_NO_INIT] = "has not called PMIx_Init",
		[ABSENCE_NOT_STARTED] = "has not been started",
		[ABSENCE_STOPPED] = "is stopped",
		[ABSENCE_FINALIZED] = "has finalised",
		[ABSENCE_LEFT] = "its program has exited",
		[ABSENCE_EXITED] = "has exited",
		[ABSENCE_NO_AGENT] =
			"its node has not started the step, or cannot reach srun",
		[ABSENCE_NO_ANSWER] = "its node's agent does not answer",
		[ABSENCE_CUT_SHORT] =
			"its node left before others had taken its data",
	};

	return absence == ABSENCE_NO_INIT && proc_set_kind_is_pmi(kind) ?
		       "has not called PMI_Init" :
		       words[absence];
}

char *missing_ranks_format(const struct missing_ranks *missing_ranks,
			   const struct view *view,
			   const struct proc_set *proc_set)
{
	uint32_t rest = missing_ranks->count - missing_ranks->named_count;
	struct writer out = { 0 };

	for (uint32_t i = 0; i < missing_ranks->named_count; i++) {
		const struct missing_rank *missing_rank =
			&missing_ranks->named[i];

		builder_add(
			&out, "%srank %u on %s (%s)", i ? ", " : "",
			missing_rank->rank,
			view_node_name(
				view, view->job->rank_node[missing_rank->rank]),
			absence_in_words(missing_rank->absence,
					 proc_set->kind));
	}
	if (rest)
		builder_add(&out, " and %u more rank%s", rest,
			    rest > 1 ? "s" : "");
	if (!missing_ranks->count && proc_set->other_count)
		builder_add(&out, "the ranks of %s%s", proc_set->others[0],
			    proc_set->other_count > 1 ? " or of other steps" :
							"");
	else if (!missing_ranks->count)
		builder_add(
			&out,
			"the network, as every rank has entered it: try `srun pmix-fab check`");
	return builder_finish(&out);
}
