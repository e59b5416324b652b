/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the head share. There is one head for each srun. */
#ifndef PMIX_FAB_HEAD_HEAD_H
#define PMIX_FAB_HEAD_HEAD_H

#include "common/envelope.h"
#include "common/spawn_plan.h"
#include "link/links.h"

enum node_state {
	NODE_AWAITED,
	NODE_JOINED,
	NODE_ENDED
};

enum head_phase {
	HEAD_RUNNING,
	/* srun's tasks have ended; we wait for the agents' last reports. */
	HEAD_FINISHING,
	/* Only spawned steps and the session may still need us. */
	HEAD_RETIRED,
};

struct head {
	struct event_base *base;
	const struct step *step;
	/* Replaced once, when rank 0's node has told its applications. */
	struct job *job;
	/* NULL unless the step was spawned. */
	const struct spawn_plan *plan;
	/* To the agents; NULL once srun has finished. */
	struct links *links;

	enum head_phase phase;
	struct timer *retirement;
	bool srun_gone;

	/* By node. */
	enum node_state *node_states;
	/* Its ranks ended in order, but then it went without a goodbye. */
	bool *cut_short;
	uint32_t joined_count, started_count, ended_count;
	/* By rank. */
	uint32_t *pids;
	enum process_state *process_states;
	uint32_t death_count;

	struct srun *srun;
	struct verdict *verdict;
	struct troubles *troubles;
	struct inquiries *inquiries;
	struct stats *stats;
	struct router *router;
	struct session *session;
	struct spawner *spawner;
};

/* Takes over `job`. The caller adds the session and the links. */
struct head *head_create(struct event_base *base, const struct step *step,
			 struct job *job, const struct spawn_plan *plan);

extern const struct links_ops head_links_ops;

const char *head_node_name(const struct head *head, uint32_t node);

/* To one agent, unless it has ended, or with NODE_ALL to each. Borrows `body`.
 */
void head_send(struct head *head, uint32_t node, enum message_type type,
	       struct blob *body);

/* A node's agent has failed, as its slurmstepd or its link tells us. */
void head_agent_failed(struct head *head, uint32_t node, const char *why);

/* Something that the head's own end may wait for has happened. */
void head_check_end(struct head *head);

#endif
