/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/needed.h"

#include "util/map.h"

/* Past this, the oldest is forgotten, and left to its timeout. */
#define PARTIES_MAX 256
#define NO_RANK UINT32_MAX

struct slow_party {
	TAILQ_ENTRY(slow_party) entry;
	struct party party;
};

struct needed {
	struct view *view;
	struct verdict *verdict;
	TAILQ_HEAD(, slow_party) parties;
	struct map by_name;
	/* By rank. */
	struct exit {
		unsigned flags;
		uint32_t order;
	} * exits;
	uint32_t exit_count, first_bad;
	bool run_alone;
};

static void report(const struct needed *needed, uint32_t rank,
		   enum party_kind kind)
{
	const struct view *view = needed->view;
	uint32_t node = view->job->rank_node[rank];

	verdict_report(
		needed->verdict,
		(struct charge){
			.incident = { EVENT_RANK_MISSED, 0,
				      needed->exits[rank].flags &
					      EXIT_SIGNALLED },
			.node = node,
			.exit_code = EXIT_FAILURE,
		},
		"rank %u on %s exited before calling %s, while others wait for it%s%s: look at that rank's output",
		rank, view_node_name(view, node),
		party_kind_is_pmi(kind) ? "PMI_Init" : "PMIx_Init",
		kind == PARTY_PMI_START ? "" : " in a ",
		kind == PARTY_PMI_START ? "" : party_kind_name(kind));
}

void needed_muster_failed(struct needed *needed, uint32_t rank)
{
	struct view *view = needed->view;

	if (needed->run_alone)
		return;
	/* Then the others are a job that lost a rank, not programs apart. */
	if (needed->first_bad != NO_RANK) {
		report(needed, needed->first_bad, PARTY_PMI_START);
		return;
	}
	needed->run_alone = true;
	srun_say(
		view->srun,
		"the task of rank %u on %s has ended without starting a PMI program, so those of other tasks each run by themselves",
		rank, view_node_name(view, view->job->rank_node[rank]));
	rpc_tell(view->rpc, NODE_ALL, CALL_RUN_ALONE,
		 &(struct msg_flag){ true });
}

static void found(struct needed *needed, uint32_t rank, enum party_kind kind)
{
	if (kind == PARTY_PMI_START)
		needed_muster_failed(needed, rank);
	else
		report(needed, rank, kind);
}

void needed_note_exit(struct needed *needed, uint32_t rank, unsigned flags)
{
	const struct slow_party *slow;

	needed->exits[rank] = (struct exit){ flags, ++needed->exit_count };
	if (flags & EXIT_BAD && needed->first_bad == NO_RANK)
		needed->first_bad = rank;
	if (!(flags & EXIT_NEVER_CAME))
		return;
	TAILQ_FOREACH (slow, &needed->parties, entry)
		if (party_has(&slow->party, rank))
			found(needed, rank, slow->party.kind);
}

/* The first to go is named, as the rest may have been killed for it. */
void needed_check(struct needed *needed, const struct party *party)
{
	uint32_t first = NO_RANK;

	if (!needed->exit_count || verdict_is_near(needed->verdict))
		return;
	for (uint32_t i = 0; i < party->rank_count; i++) {
		uint32_t rank = party_rank(party, i);

		if (needed->exits[rank].flags & EXIT_NEVER_CAME &&
		    (first == NO_RANK ||
		     needed->exits[rank].order < needed->exits[first].order))
			first = rank;
	}
	if (first != NO_RANK)
		found(needed, first, party->kind);
}

void needed_forget(struct needed *needed, const struct party *party)
{
	struct slow_party *slow =
		map_remove(&needed->by_name, party->name, sizeof(party->name));

	if (!slow)
		return;
	TAILQ_REMOVE(&needed->parties, slow, entry);
	party_free(&slow->party);
	free(slow);
}

void needed_remember(struct needed *needed, struct party *party)
{
	struct slow_party *slow;

	if (map_get(&needed->by_name, party->name, sizeof(party->name)))
		return;
	if (needed->by_name.count == PARTIES_MAX)
		needed_forget(needed, &TAILQ_FIRST(&needed->parties)->party);
	slow = mem_new(struct slow_party);
	slow->party = *party;
	*party = (struct party){ 0 };
	map_put(&needed->by_name, slow->party.name, sizeof(slow->party.name),
		slow);
	TAILQ_INSERT_TAIL(&needed->parties, slow, entry);
}

struct needed *needed_create(struct view *view, struct verdict *verdict)
{
	struct needed *needed = mem_new(struct needed);

	needed->view = view;
	needed->verdict = verdict;
	TAILQ_INIT(&needed->parties);
	needed->exits =
		mem_alloc(view->job->rank_count, sizeof(*needed->exits));
	needed->first_bad = NO_RANK;
	return needed;
}

void needed_destroy(struct needed *needed)
{
	if (!needed)
		return;
	while (!TAILQ_EMPTY(&needed->parties))
		needed_forget(needed, &TAILQ_FIRST(&needed->parties)->party);
	free(needed->exits);
	free(needed);
}
