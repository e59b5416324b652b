/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/early_exits.h"

#include "util/map.h"

/* Past this, the oldest is forgotten, and left to its timeout. */
#define PROC_SETS_MAX 256
#define NO_RANK UINT32_MAX

struct slow_proc_set {
	TAILQ_ENTRY(slow_proc_set) entry;
	struct proc_set proc_set;
};

struct early_exits {
	struct view *view;
	struct step_end *step_end;
	TAILQ_HEAD(, slow_proc_set) proc_sets;
	struct map by_name;
	/* By rank. */
	struct exit {
		unsigned flags;
		uint32_t order;
	} * exits;
	uint32_t exit_count, first_bad;
	bool run_alone;
};

static void report(const struct early_exits *early_exits, uint32_t rank,
		   enum proc_set_kind kind)
{
	const struct view *view = early_exits->view;
	uint32_t node = view->job->rank_node[rank];

	step_end_report(
		early_exits->step_end,
		(struct fault){
			.incident = { EVENT_RANK_MISSED, 0,
				      early_exits->exits[rank].flags &
					      EXIT_SIGNALLED },
			.node = node,
			.exit_code = EXIT_FAILURE,
		},
		"rank %u on %s exited before calling %s, while others wait for it%s%s: look at that rank's output",
		rank, view_node_name(view, node),
		proc_set_kind_is_pmi(kind) ? "PMI_Init" : "PMIx_Init",
		kind == PROC_SET_PMI_START ? "" : " in a ",
		kind == PROC_SET_PMI_START ? "" : proc_set_kind_name(kind));
}

void early_exits_forming_failed(struct early_exits *early_exits, uint32_t rank)
{
	struct view *view = early_exits->view;

	if (early_exits->run_alone)
		return;
	/* Then the others are a job that lost a rank, not programs apart. */
	if (early_exits->first_bad != NO_RANK) {
		report(early_exits, early_exits->first_bad, PROC_SET_PMI_START);
		return;
	}
	early_exits->run_alone = true;
	srun_say(
		view->srun,
		"the task of rank %u on %s has ended without starting a PMI program, so those of other tasks each run by themselves",
		rank, view_node_name(view, view->job->rank_node[rank]));
	rpc_tell(view->rpc, NODE_ALL, CALL_RUN_ALONE,
		 &(struct msg_flag){ true });
}

static void found(struct early_exits *early_exits, uint32_t rank,
		  enum proc_set_kind kind)
{
	if (kind == PROC_SET_PMI_START)
		early_exits_forming_failed(early_exits, rank);
	else
		report(early_exits, rank, kind);
}

void early_exits_note_exit(struct early_exits *early_exits, uint32_t rank,
			   unsigned flags)
{
	const struct slow_proc_set *slow;

	early_exits->exits[rank] =
		(struct exit){ flags, ++early_exits->exit_count };
	if (flags & EXIT_BAD && early_exits->first_bad == NO_RANK)
		early_exits->first_bad = rank;
	if (!(flags & EXIT_NEVER_CAME))
		return;
	TAILQ_FOREACH (slow, &early_exits->proc_sets, entry)
		if (proc_set_has(&slow->proc_set, rank))
			found(early_exits, rank, slow->proc_set.kind);
}

/* The first to go is named, as the rest may have been killed for it. */
void early_exits_check(struct early_exits *early_exits,
		       const struct proc_set *proc_set)
{
	uint32_t first = NO_RANK;

	if (!early_exits->exit_count || step_end_is_near(early_exits->step_end))
		return;
	for (uint32_t i = 0; i < proc_set->rank_count; i++) {
		uint32_t rank = proc_set_rank(proc_set, i);

		if (early_exits->exits[rank].flags & EXIT_NEVER_CAME &&
		    (first == NO_RANK ||
		     early_exits->exits[rank].order <
			     early_exits->exits[first].order))
			first = rank;
	}
	if (first != NO_RANK)
		found(early_exits, first, proc_set->kind);
}

void early_exits_forget(struct early_exits *early_exits,
			const struct proc_set *proc_set)
{
	struct slow_proc_set *slow = map_remove(
		&early_exits->by_name, proc_set->name, sizeof(proc_set->name));

	if (!slow)
		return;
	TAILQ_REMOVE(&early_exits->proc_sets, slow, entry);
	proc_set_free(&slow->proc_set);
	free(slow);
}

void early_exits_remember(struct early_exits *early_exits,
			  struct proc_set *proc_set)
{
	struct slow_proc_set *slow;

	if (map_get(&early_exits->by_name, proc_set->name,
		    sizeof(proc_set->name)))
		return;
	if (early_exits->by_name.count == PROC_SETS_MAX)
		early_exits_forget(
			early_exits,
			&TAILQ_FIRST(&early_exits->proc_sets)->proc_set);
	slow = mem_new(struct slow_proc_set);
	slow->proc_set = *proc_set;
	*proc_set = (struct proc_set){ 0 };
	map_put(&early_exits->by_name, slow->proc_set.name,
		sizeof(slow->proc_set.name), slow);
	TAILQ_INSERT_TAIL(&early_exits->proc_sets, slow, entry);
}

struct early_exits *early_exits_create(struct view *view,
				       struct step_end *step_end)
{
	struct early_exits *early_exits = mem_new(struct early_exits);

	early_exits->view = view;
	early_exits->step_end = step_end;
	TAILQ_INIT(&early_exits->proc_sets);
	early_exits->exits =
		mem_alloc(view->job->rank_count, sizeof(*early_exits->exits));
	early_exits->first_bad = NO_RANK;
	return early_exits;
}

void early_exits_destroy(struct early_exits *early_exits)
{
	if (!early_exits)
		return;
	while (!TAILQ_EMPTY(&early_exits->proc_sets))
		early_exits_forget(
			early_exits,
			&TAILQ_FIRST(&early_exits->proc_sets)->proc_set);
	free(early_exits->exits);
	free(early_exits);
}
