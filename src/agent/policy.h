/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When an agent ends its own tasks: one pure function. The head decides for the
 * step, so this is for when Slurm does not act, or the head cannot be reached.
 */
#ifndef PMIX_FAB_AGENT_POLICY_H
#define PMIX_FAB_AGENT_POLICY_H

#include <stdbool.h>

enum agent_state {
	AGENT_SERVING,
	/* The head has been told of a failure. */
	AGENT_REPORTED,
	/* The head has asked Slurm to end the step. */
	AGENT_STEP_ENDING,
	/* The tasks have had SIGTERM, and have KillWait. */
	AGENT_TERMINATED,
	AGENT_KILLED,
	AGENT_STATE_COUNT,
};

enum agent_event {
	/* Badly or in an unknown way, and not on Slurm's signal. */
	AGENT_RANK_DIED,
	/* Or broke the protocol. */
	AGENT_RANK_ABORTED,
	AGENT_NODE_FAILED,
	AGENT_STEPD_DIED,
	/* A rank needs the head or another node, and there is no head. */
	AGENT_STRANDED,
	/* Its link has ended. */
	AGENT_HEAD_LOST,
	/* It does not acknowledge a failure, or a wait that has run out. */
	AGENT_HEAD_SILENT,
	AGENT_TOLD_TO_END,
	AGENT_TOLD_TO_SPARE,
	/* The state's time is up. */
	AGENT_TIME_UP,
	AGENT_EVENT_COUNT,
};

struct agent_facts {
	bool headless, recovery;
	/* The job has one rank, so nobody waits for it. */
	bool alone;
	/* A rank has initialised, and a task still runs. */
	bool in_use;
	/* A task has called us, or is a spawned one. */
	bool needed;
};

enum agent_actions {
	AGENT_WATCH_HEAD = 1 << 0,
	/* Tell the user why, as the head cannot. */
	AGENT_SAY = 1 << 1,
	/* Let the ranks that have aborted go. */
	AGENT_RELEASE = 1 << 2,
	AGENT_TERMINATE = 1 << 3,
	AGENT_TERMINATE_IF_SPARED = 1 << 4,
	AGENT_KILL = 1 << 5,
	AGENT_SAY_LOST = 1 << 6,
	/* Exit, so that the tasks go on without us. slurmstepd tells the head.
	 */
	AGENT_GIVE_UP = 1 << 7,
};

struct agent_decision {
	enum agent_state next;
	unsigned actions;
};

struct agent_decision agent_decide(enum agent_state state,
				   enum agent_event event,
				   struct agent_facts facts);

#endif
