/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The messages that agents and heads send over their links, and their fields.
 */
#ifndef PMIX_FAB_PROTOCOL_H
#define PMIX_FAB_PROTOCOL_H

#include <stdint.h>

enum message_type {
	/* Between any two: a call or its reply. See envelope.h. */
	MESSAGE_ENVELOPE,

	/* Between agents: for colls_receive(). */
	MESSAGE_COLLECTIVE,
	/* Enter this for your dead ranks: a party and a generation. */
	MESSAGE_STAND_IN,

	/* To the head, from rank 0's node: the job with its applications. */
	MESSAGE_JOB,
	/* Each local rank's pid, and why a spawned one could not run. */
	MESSAGE_STARTED,
	/* If detached, first of all: each setting's number. */
	MESSAGE_SETTINGS,
	/*
	 * From the first initialisation on: whether a rank here may wait for
	 * another, as it has initialised or has yet to.
	 */
	MESSAGE_ACTIVITY,
	/* A list of tasks that have ended, each a rank and its exit_flags. */
	MESSAGE_EXITS,
	/* A failure_kind, a rank, a code, its exit_flags and a text. */
	MESSAGE_FAILURE,
	/* A link_trouble, whether it ends the step, the peer and a text. */
	MESSAGE_TROUBLE,
	/* A text, of which the user gets the step's first. */
	MESSAGE_WARNING,
	/*
	 * A stall_reason, the seconds waited, whether the caller chose those, a
	 * party and a generation.
	 */
	MESSAGE_STALLED,
	/*
	 * The answer to an inquiry: its number, how many ranks are absent here,
	 * and a list of the first few, each with its absence.
	 */
	MESSAGE_ABSENT,
	/* Whether it is for stdout, and a text that a rank logged. */
	MESSAGE_OUTPUT,
	/* In recovery: all ranks here have ended, and some died. */
	MESSAGE_ALL_DEAD,
	/* The tasks have ended. */
	MESSAGE_DONE,
	/* If asked for, once all is passed on: each node_stat, and a provider.
	 */
	MESSAGE_STATS,

	/* From the head: a number, a stall_reason, a party and a generation. */
	MESSAGE_INQUIRE,
	/* In recovery: a rank and its wait status. */
	MESSAGE_RANK_DIED,
	/* In recovery: a node that collectives now go on without. */
	MESSAGE_NODE_LOST,
	/* Slurm has been asked to end the step; see to it if Slurm does not. */
	MESSAGE_END,
	/* Nobody waits for the ranks that have failed, so the step goes on. */
	MESSAGE_SPARE,
	/* Whether for good: PMI programs that wait for the others run alone. */
	MESSAGE_RUN_ALONE,
	/* A line for slurmd's log. */
	MESSAGE_TRACE,
	/* If detached: text for a task's stderr. */
	MESSAGE_PRINT,
};

enum exit_flags {
	/* The task never initialised. */
	EXIT_NEVER_CAME = 1 << 0,
	/* Its wait status is not 0, and no death has accounted for that. */
	EXIT_BAD = 1 << 1,
	/* It ended after somebody had Slurm send it SIGTERM or SIGKILL. */
	EXIT_SIGNALLED = 1 << 2,
	/* The program is not the task itself, which may go on without it. */
	EXIT_WRAPPED = 1 << 3,
};

enum failure_kind {
	/* The code is the caller's. */
	FAILURE_ABORT,
	/* The code is a wait status or unknown; the text names the API. */
	FAILURE_DEATH,
	/* The rank broke the protocol. */
	FAILURE_PROTOCOL,
	/* The node cannot go on. */
	FAILURE_NODE,
	/* The same, and Slurm will not report the end of its tasks. */
	FAILURE_STEPD,
	FAILURE_KIND_COUNT,
};

#define WAIT_STATUS_UNKNOWN (-1)

enum stall_reason {
	/* Said once for each party, so that the head knows who is needed. */
	STALL_SLOW,
	STALL_NOTICE,
	/* With SETTING_SILENCE, again and again: are its nodes there? */
	STALL_SILENCE,
	/* For these, the collective is cancelled. */
	STALL_TIMEOUT,
	STALL_GONE,
	STALL_TOO_BIG,
	STALL_REASON_COUNT,
};

/* Why a rank is not in a collective, from the least telling to the most. */
enum absence {
	/* It may be in, as OpenPMIx hides that until all on its node are. */
	ABSENCE_UNCERTAIN,
	ABSENCE_RUNNING,
	ABSENCE_NO_INIT,
	ABSENCE_NOT_STARTED,
	ABSENCE_STOPPED,
	ABSENCE_FINALIZED,
	/* Its task goes on, and may start another program. */
	ABSENCE_LEFT,
	ABSENCE_EXITED,
	/* Only the head finds these. */
	ABSENCE_NO_AGENT,
	ABSENCE_NO_ANSWER,
	ABSENCE_CUT_SHORT,
	ABSENCE_COUNT,
};

#define ABSENT_NAMED_MAX 3

/* Once a wait has run out or a rank has failed, this much silence is final. */
#define SILENCE_WHEN_NEEDED SECONDS(6)

/* The outcome of a call or a collective. */
enum status {
	STATUS_OK,
	STATUS_TIMEOUT,
	STATUS_UNREACHABLE,
	STATUS_NOT_FOUND,
	STATUS_DUPLICATE,
	STATUS_LIMIT,
	STATUS_BAD_REQUEST,
	STATUS_NOT_STARTED,
	STATUS_COUNT,
};

enum call {
	CALL_REPLY,
	/* The caller no longer waits for the call that has this number. */
	CALL_WITHDRAW,

	/* To an agent. A rank; the reply is what it has committed. */
	CALL_MODEX,
	/* An event, as OpenPMIx packs it. No reply. */
	CALL_EVENT,
	/* A job that a rank has spawned. No reply. */
	CALL_INTRODUCE,
	/* The reply is the link_way that its settings and devices call for. */
	CALL_PING,

	/* To a job's head. The reply is the job. */
	CALL_DESCRIBE,
	/* The reply is each rank's pid and process_state. */
	CALL_PROCESSES,
	/* A spawn_plan; the reply is the new job's namespace. */
	CALL_SPAWN,
	/* From a spawned job's head: its ticket, a child_news, an exit code. */
	CALL_CHILD_NEWS,
	/* From its parent's head: the family has failed. No reply. */
	CALL_END,

	/* To the hub, from a head: its job is now in the session. No reply. */
	CALL_JOIN,
	/* The same: its ranks have all ended. */
	CALL_RETIRE,
	/* Each with a name_request. See there for the replies. */
	CALL_PUBLISH,
	CALL_LOOKUP,
	CALL_UNPUBLISH,
	/* A rank that used names has ended. No reply. */
	CALL_FORGET,
	/*
	 * A collective's name, a list of the other jobs in it, and this job's
	 * bytes. The reply is a fresh context id and all jobs' bytes.
	 */
	CALL_MEET,
	/* The reply is a list of namespaces. */
	CALL_LIST_JOBS,
	CALL_COUNT,
};

enum process_state {
	PROCESS_NOT_STARTED,
	PROCESS_RUNNING,
	PROCESS_ENDED,
	PROCESS_DIED,
};

enum child_news {
	CHILD_STARTED,
	CHILD_FAILED,
	CHILD_CANCELLED,
	CHILD_NEWS_COUNT,
};

/* The numbers in MESSAGE_STATS. */
enum node_stat {
	STAT_FENCES,
	/* Microseconds spent in collectives of the whole job. */
	STAT_WAITED,
	STAT_FABRIC_BYTES,
	STAT_TCP_BYTES,
	STAT_RELAYED_BYTES,
	STAT_FALLBACKS,
	STAT_COUNT,
};

#endif
