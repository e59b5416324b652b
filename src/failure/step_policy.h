/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When a step is ended: one pure function. It is ended only if it could
 * otherwise only hang, and the user hears of the first cause, not of what
 * follows from it.
 */
#ifndef PMIX_FAB_FAILURE_STEP_POLICY_H
#define PMIX_FAB_FAILURE_STEP_POLICY_H

#include <stdbool.h>

#include "proto/messages.h"

/*
 * Between the first and STEP_ENDING, each holds an incident for a while, and an
 * incident that leads to a later state replaces it.
 */
enum step_state {
	STEP_RUNNING,
	/* A rank has exited with 0 without finalising. */
	STEP_SHORT,
	/* A node could not serve PMIx, but no rank has used that. */
	STEP_IMPAIRED,
	/* A wrapper's child has gone, and nobody knows how. */
	STEP_DOUBTFUL,
	/* The same after a notice, as its node has finished in order. */
	STEP_SUSPECT,
	/* Ranks also abort because a peer has died. */
	STEP_ABORTING,
	/* By a signal that the others may be about to get. */
	STEP_HIT,
	/* Slurm seems to be ending the step, and the others may be saving. */
	STEP_SIGNALLED,
	/* A rank or a spawned step has failed. */
	STEP_FAILING,
	/* The step cannot go on, whatever its ranks do. */
	STEP_BROKEN,
	/* The tasks have had SIGTERM; and then SIGKILL. */
	STEP_ENDING,
	STEP_KILLED,
	STEP_OVER,
	STEP_STATE_COUNT,
};

enum step_event {
	/* Without finalising. */
	EVENT_RANK_DIED,
	/* Or broke the protocol. */
	EVENT_RANK_ABORTED,
	/* Others wait for it to initialise, and it has exited. */
	EVENT_RANK_MISSED,
	EVENT_CHILD_FAILED,
	EVENT_PARENT_FAILED,
	/* A failure that only ranks that use PMIx or PMI would feel. */
	EVENT_IMPAIRED,
	/* The same, where a node has no agent at all. */
	EVENT_UNSERVED,
	EVENT_FAULT,
	/* It, its agent or its slurmstepd, while it had tasks. */
	EVENT_NODE_GONE,
	/* Some fact may have changed. */
	EVENT_CHANGE,
	/* The state's time is up. */
	EVENT_TIME_UP,
	/* The tasks have ended, and srun is about to exit. */
	EVENT_FINISHED,
	EVENT_SRUN_GONE,
	EVENT_COUNT,
};

struct incident {
	enum step_event event;
	/* For EVENT_RANK_DIED. */
	int wait_status;
	/* exit_flags; a child that was cancelled has EXIT_SIGNALLED. */
	unsigned flags;
};

struct step_facts {
	bool recovery;
	/* Its tasks cannot even start without their agent. */
	bool spawned;
	/* A rank has initialised. */
	bool in_use;
	/* A rank is initialised, or has yet to be. */
	bool others_wait;
	/* A task has failed by itself, which ends a step under `srun -K`. */
	bool bad_exit;
	/* A task has died of Slurm's signal. */
	bool cancelled;
	/* Of the incident that is held: it was a wrapper's child; */
	bool wrapped;
	/* its node has tasks left; */
	bool node_runs;
	/* and the tasks' exit codes would hide it, as ranks have aborted. */
	bool code_hidden;
	/* Slurm will not hear from some node again; all others have ended. */
	bool any_lost, only_lost_left;
};

enum step_actions {
	/* Make this incident the one that is held. */
	STEP_HOLD = 1 << 0,
	/* Say what is held: as the cause of the end, or of nothing more. */
	STEP_SAY = 1 << 1,
	STEP_WARN = 1 << 2,
	/* Have srun exit with its code. */
	STEP_SET_CODE = 1 << 3,
	/* In recovery, of this incident. */
	STEP_TELL_SURVIVORS = 1 << 4,
	STEP_TELL_USER = 1 << 5,
	/* Tell the agents that the step goes on. */
	STEP_SPARE = 1 << 6,
	STEP_END_FAMILY = 1 << 7,
	STEP_TERMINATE = 1 << 8,
	STEP_KILL = 1 << 9,
	/* Kill, and have srun exit without waiting. */
	STEP_ABANDON = 1 << 10,
	/* In recovery: the others go on without this incident's node. */
	STEP_BAN = 1 << 11,
};

struct step_decision {
	enum step_state next;
	unsigned actions;
};

struct step_decision step_decide(enum step_state state,
				 struct incident incident,
				 struct step_facts facts);

#endif
