/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/absentees.h"

#include "util/builder.h"

static bool says_more(struct absentee a, struct absentee b)
{
	return a.absence != b.absence ? a.absence > b.absence : a.rank < b.rank;
}

void absentees_name(struct absentees *absentees, struct absentee absentee)
{
	for (uint32_t i = 0; i < absentees->named_count; i++) {
		if (says_more(absentee, absentees->named[i])) {
			struct absentee displaced = absentees->named[i];

			absentees->named[i] = absentee;
			absentee = displaced;
		}
	}
	if (absentees->named_count < ABSENT_NAMED_MAX)
		absentees->named[absentees->named_count++] = absentee;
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

void absentees_add_node(struct absentees *absentees, const struct view *view,
			const struct party *party, uint32_t node)
{
	enum absence absence = absence_of_node(view, node);
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(view->job, node, &count);

	for (uint32_t i = 0; i < count; i++) {
		if (party_has(party, ranks[i]) &&
		    !membership_is_dead(view->members, ranks[i])) {
			absentees->count++;
			absentees_name(absentees,
				       (struct absentee){ ranks[i], absence });
		}
	}
}

static const char *absence_in_words(enum absence absence, enum party_kind kind)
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

	return absence == ABSENCE_NO_INIT && party_kind_is_pmi(kind) ?
		       "has not called PMI_Init" :
		       words[absence];
}

char *absentees_format(const struct absentees *absentees,
		       const struct view *view, const struct party *party)
{
	uint32_t rest = absentees->count - absentees->named_count;
	struct writer out = { 0 };

	for (uint32_t i = 0; i < absentees->named_count; i++) {
		const struct absentee *absentee = &absentees->named[i];

		builder_add(&out, "%srank %u on %s (%s)", i ? ", " : "",
			    absentee->rank,
			    view_node_name(
				    view, view->job->rank_node[absentee->rank]),
			    absence_in_words(absentee->absence, party->kind));
	}
	if (rest)
		builder_add(&out, " and %u more rank%s", rest,
			    rest > 1 ? "s" : "");
	if (!absentees->count && party->other_count)
		builder_add(&out, "the ranks of %s%s", party->others[0],
			    party->other_count > 1 ? " or of other steps" : "");
	else if (!absentees->count)
		builder_add(
			&out,
			"the network, as every rank has entered it: try `srun pmix-fab check`");
	return builder_finish(&out);
}
