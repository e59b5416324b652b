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
	/* A list of ranks that exited without ever having initialised. */
	MESSAGE_NEVER_CAME,
	/* A failure_kind, a rank, a code and a text. */
	MESSAGE_FAILURE,
	/* A link_trouble, whether it ends the step, the peer and a text. */
	MESSAGE_TROUBLE,
	/* A text, of which the user gets the step's first. */
	MESSAGE_WARNING,
	/* A stall_reason, the seconds waited, a party and a generation. */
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
	/* The step has spawned, so report if it is cancelled at any point. */
	MESSAGE_REPORT_CANCEL,
	/* Slurm has not ended the step as asked: kill your tasks. */
	MESSAGE_KILL,
};

enum failure_kind {
	/* The code is the caller's. */
	FAILURE_ABORT,
	/* The code is a wait status or unknown; the text names the API. */
	FAILURE_DEATH,
	/* Somebody had Slurm kill the rank. */
	FAILURE_CANCELLED,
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
	ABSENCE_EXITED,
	/* Only the head finds these. */
	ABSENCE_NO_AGENT,
	ABSENCE_NO_ANSWER,
	ABSENCE_CUT_SHORT,
	ABSENCE_COUNT,
};

#define ABSENT_NAMED_MAX 3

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
	CHILD_FAILED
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
