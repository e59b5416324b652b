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

struct head_node {
	enum node_state state;
	/* Its tasks have been started; no rank there can wait for another. */
	bool started, idle;
	/* A rank there has initialised. */
	bool in_use;
	/* Its link ended without a goodbye. */
	bool cut_short;
	/* That was while its ranks ran, and no reason has come yet. */
	bool unexplained;
	/* Slurm will not report the end of its tasks. */
	bool lost;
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
	/* If it is detached, the agents correct its settings. */
	struct step *step;
	/* Replaced once, when rank 0's node has told its applications. */
	struct job *job;
	/* NULL unless the step was spawned. */
	const struct spawn_plan *plan;
	/* To the agents; NULL once srun has finished. */
	struct links *links;

	enum head_phase phase;
	struct timer *retirement, *reason_wait;
	bool srun_gone;

	struct head_node *nodes;
	/* Those that are over have ended, or are lost. */
	uint32_t joined_count, started_count, idle_count, ended_count;
	uint32_t lost_count, over_count;
	/* By rank. */
	uint32_t *pids;
	enum process_state *process_states;
	/* In recovery. */
	uint32_t death_count;
	/* See struct step_facts. */
	bool in_use, bad_exit, cancelled;

	struct srun *srun;
	struct verdict *verdict;
	struct troubles *troubles;
	struct needed *needed;
	struct inquiries *inquiries;
	struct silence *silence;
	struct stats *stats;
	struct router *router;
	struct session *session;
	struct spawner *spawner;
};

/* Takes over `job`. The caller adds the session and the links. */
struct head *head_create(struct event_base *base, struct step *step,
			 struct job *job, const struct spawn_plan *plan);

extern const struct links_ops head_links_ops;

const char *head_node_name(const struct head *head, uint32_t node);

/* To an agent, unless it has ended. Borrows `body`. */
void head_send(struct head *head, uint32_t node, enum message_type type,
	       struct blob *body);

/* To each of them. Takes over what was written. */
void head_broadcast(struct head *head, enum message_type type,
		    struct writer *message);

/* For slurmd's log on `node` or, if that cannot be, on another. */
void head_trace(struct head *head, uint32_t node, const char *line);

/* Slurm will not report the end of its tasks. */
void head_node_lost(struct head *head, uint32_t node);

/* A node's agent has failed, as its slurmstepd tells us. */
void head_agent_failed(struct head *head, uint32_t node, const char *why);

/* Something that the head's own end may wait for has happened. */
void head_check_end(struct head *head);

#endif
