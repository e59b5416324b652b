/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/needed.h"

#include "common/map.h"
#include "head/verdict.h"

/* Past this, the oldest is forgotten, and left to its timeout. */
#define PARTIES_MAX 256

struct slow_party {
	TAILQ_ENTRY(slow_party) entry;
	struct party party;
};

struct needed {
	struct head *head;
	TAILQ_HEAD(, slow_party) parties;
	struct map by_name;
	/* By rank. */
	bool *never_came;
	uint32_t never_came_count;
};

struct needed *needed_create(struct head *head)
{
	struct needed *needed = mem_new(struct needed);

	needed->head = head;
	TAILQ_INIT(&needed->parties);
	needed->never_came = mem_alloc(head->job->rank_count, sizeof(bool));
	return needed;
}

static void fail_step(const struct head *head, uint32_t rank,
		      enum party_kind kind)
{
	verdict_fail(
		head->verdict, EXIT_FAILURE,
		"rank %u on %s exited before calling %s, while others wait for it in a %s: look at that rank's output",
		rank, head_node_name(head, head->job->rank_node[rank]),
		kind == PARTY_PMI_BARRIER ? "PMI_Init" : "PMIx_Init",
		party_kind_name(kind));
}

void needed_never_came(struct needed *needed, uint32_t rank)
{
	const struct slow_party *slow;

	needed->never_came[rank] = true;
	needed->never_came_count++;
	TAILQ_FOREACH (slow, &needed->parties, entry)
		if (party_has(&slow->party, rank))
			fail_step(needed->head, rank, slow->party.kind);
}

void needed_check(struct needed *needed, const struct party *party)
{
	if (!needed->never_came_count || verdict_is_made(needed->head->verdict))
		return;
	for (uint32_t i = 0; i < party->rank_count; i++) {
		if (needed->never_came[party_rank(party, i)]) {
			fail_step(needed->head, party_rank(party, i),
				  party->kind);
			return;
		}
	}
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
