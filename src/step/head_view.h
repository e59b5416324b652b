/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the head's parts stand on: its view of the step, and its lines out. */
#ifndef PMIX_FAB_STEP_HEAD_VIEW_H
#define PMIX_FAB_STEP_HEAD_VIEW_H

#include "rpc/rpc.h"
#include "step/srun.h"

enum node_state {
	NODE_AWAITED,
	NODE_JOINED,
	NODE_ENDED
};

struct view_node {
	/* Its tasks have been started; no rank there can wait for another. */
	bool started, idle;
	/* A rank there has initialised. */
	bool in_use;
	/* Its link ended without a goodbye while its ranks ran, and no reason
	 * has come yet. */
	bool unexplained;
	/* It has told how its tasks ended. */
	bool done;
	/* As in struct step. */
	uint16_t srun_port;
	uint32_t own_job_id;
};

struct view {
	struct event_base *base;
	/* The agents correct its settings. */
	struct step *step;
	/* Its applications change once, when rank 0's node has told them. */
	struct job *job;
	/* NULL unless the step was spawned. */
	const struct spawn_plan *plan;

	struct membership *members;
	struct srun *srun;
	struct rpc *rpc;
	/* To the agents; NULL once srun has finished. */
	struct links *links;

	struct view_node *nodes;
	uint32_t idle_count;
	/* By rank. */
	struct process_entry *processes;
	usec_t began_at;
	/* By part of the start, of the nodes that have told. */
	struct slowest start[START_PART_COUNT];
	/* In recovery. */
	uint32_t death_count;
	/* See struct step_facts. */
	bool in_use, bad_exit, cancelled;
	/* Slurm has sent a task SIGTERM or SIGKILL; and may have for the limit.
	 */
	bool was_signalled, is_past_time_limit;
	uint32_t timeout_count;
	/* In recovery: Slurm has killed a rank, as on a node that is set down.
	 */
	bool killed;
	/* When a rank last exited well, and from when that makes it a survivor.
	 */
	usec_t succeeded_at, survival_from;
};

/* Serves the calls that need no other part. */
void view_serve(struct view *view);

const char *view_node_name(const struct view *view, uint32_t node);

void view_take_times(struct view *view, uint32_t node,
		     const struct start_times *times);
/* From CALL_DONE. */
void view_take_end(struct view *view, uint32_t node,
		   const struct msg_done *done);

/* In recovery, of a rank that was not yet known to be dead. */
void view_note_death(struct view *view, uint32_t rank, bool by_slurm);
/* Whether a rank has exited well after all deaths. */
bool view_has_survivor(const struct view *view);
bool view_is_banned(const struct view *view, uint32_t node);

void view_set_idle(struct view *view, uint32_t node, bool idle);
void view_end_node(struct view *view, uint32_t node);

/* Both go by the membership. */
enum node_state view_node_state(const struct view *view, uint32_t node);
/* It has joined and not ended, and its machine has not fallen silent. */
bool view_is_listening(const struct view *view, uint32_t node);

/* In recovery: other jobs' ranks may share communicators with these. */
void view_tell_session_ranks(const struct view *view,
			     const struct msg_session_deaths *deaths);

/* A line for slurmd's log on `wanted` or, if that cannot be, on another. */
void view_log_on_node(const struct view *view, uint32_t wanted,
		      const char *text);

#endif
