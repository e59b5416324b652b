/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The calls that agents, heads and the hub make, and the values in them. */
#ifndef PMIX_FAB_PROTO_MESSAGES_H
#define PMIX_FAB_PROTO_MESSAGES_H

#include <stdint.h>

#include <signal.h>

#include "job/proc_set.h"
#include "job/spawn_plan.h"
#include "link/types.h"

/* OpenPMIx reserves the keys that start with "pmix". */
#define PING_QUERY "slurm.fab.ping"
#define PING_NODES "slurm.fab.ping.nodes"
#define PING_NODES_MAX 64
#define PING_BYTES_MAX (1U << 20)
#define EVENT_INFOS_MAX 4096
#define NAME_KEY_MAX 511
#define NAME_REQUEST_MAX ((size_t) 16 << 20)

/* Who may see a name, or whose names a lookup considers. */
enum name_range {
	RANGE_PROCESS,
	RANGE_NODE,
	RANGE_JOB,
	RANGE_SESSION,
	RANGE_COUNT,
};

/* What a name lasts until, unless it is unpublished. */
enum name_life {
	LIFE_SESSION,
	LIFE_JOB,
	LIFE_PROCESS,
	LIFE_FIRST_READ,
	LIFE_COUNT,
};

/* On a link. */
enum message_type {
	MESSAGE_ENVELOPE,
	/* For colls_receive(). */
	MESSAGE_COLLECTIVE,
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
	/* A rank asked for its end, so its wait status counts as 0. */
	EXIT_DISMISSED = 1 << 4,
	/* It is a PMI program, which could also have run by itself. */
	EXIT_PMI = 1 << 5,
};

enum failure_kind {
	/* The code is the caller's. */
	FAILURE_ABORT,
	/* The code is a wait status or unknown; the text names the API. */
	FAILURE_DEATH,
	/* It gave up waiting to finalise with the others. The code is a wait
	 * status. */
	FAILURE_LEFT_EARLY,
	/* Several programs of its task take themselves for the rank. */
	FAILURE_TWO_PROGRAMS,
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
	/* Said once for each process set, so that the head knows who is needed.
	 */
	STALL_SLOW,
	/* Again and again, from a node where just one PMI program waits. */
	STALL_LONE_PROGRAM,
	STALL_NOTICE,
	/* With SETTING_SILENCE, again and again: are its nodes there? */
	STALL_SILENCE,
	/* For these, the collective is cancelled. */
	STALL_TIMEOUT,
	STALL_GONE,
	STALL_TOO_BIG,
	/* That program is to run by itself, as another task is a PMIx rank. */
	STALL_APART,
	STALL_REASON_COUNT,
};

/* Why a rank is not in a collective, from the least telling to the most. */
enum absence {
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
/* After this long, the user is told of a PMI program that waits alone. */
#define LONE_NOTICE_SECONDS 10U

/* Once a wait has run out or a rank has failed, this much silence is final. */
#define SILENCE_WHEN_NEEDED SECONDS(6)
/* The largest result that a leaving node hands to the head. */
#define HANDED_RESULT_BYTES_MAX ((size_t) 64 << 20)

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
	STATUS_NOT_SUPPORTED,
	STATUS_NOT_ALLOWED,
	STATUS_COUNT,
};

enum process_state {
	PROCESS_NOT_STARTED,
	PROCESS_RUNNING,
	PROCESS_ENDED,
	PROCESS_DIED,
	PROCESS_STATE_COUNT,
};

/* In their order. The first lasts until a node's agent has reached srun. */
enum start_part {
	START_LAUNCH,
	START_TASKS,
	START_INIT,
	START_WIRE_UP,
	START_PART_COUNT,
};

/* What `pmix-fab status` says of a rank. */
enum activity {
	ACTIVITY_NOT_STARTED,
	ACTIVITY_STARTED,
	ACTIVITY_HELD,
	ACTIVITY_INITIALISED,
	ACTIVITY_WAITING,
	ACTIVITY_FINALISED,
	/* Its task goes on without its program. */
	ACTIVITY_LEFT,
	ACTIVITY_STOPPED,
	ACTIVITY_EXITED,
	ACTIVITY_LOST,
	ACTIVITY_SILENT,
	ACTIVITY_COUNT,
};

enum step_phase {
	PHASE_STARTING,
	PHASE_RUNNING,
	PHASE_ENDING,
	PHASE_COUNT,
};

/* Beside the kinds of process set. */
#define WAIT_LOOKUP PROC_SET_KIND_COUNT
#define WAITS_SHOWN_MAX 32
#define THREAD_GROUPS_MAX (1U << 18)
#define STACKS_MAX 4096
#define STACK_BYTES_MAX 4096
#define STATUS_REQUEST_TOKEN_BYTES 32

enum thread_role {
	/* The main thread of a launcher's worker; and of any other process. */
	THREAD_WORKER,
	THREAD_MAIN,
	THREAD_OTHER,
	THREAD_ROLE_COUNT,
};

enum child_news {
	/* Some of its ranks are being ended on request; or all. */
	CHILD_THINNED,
	CHILD_DISMISSED,
	CHILD_FAILED,
	CHILD_CANCELLED,
	CHILD_NEWS_COUNT,
};

#define RECORDS "proto/messages.def"
#include "util/record_structs.h"

#define RECORD(...)
#define CALL(name, request, reply, flags) name,
enum call {
#include "proto/messages.def"
	CALL_COUNT
};
#undef CALL

/* So that the compiler checks what goes with a call. */
#define CALL(name, request, reply, flags)      \
	typedef struct request name##_request; \
	typedef struct reply name##_reply;
#define RECORDS "proto/messages.def"
#include "util/record_expand.h"

enum call_flags {
	/* Only this step's agents and head may make it. */
	IN_STEP = 1 << 0,
	/* It does not wait behind data that the head relays. */
	URGENT = 1 << 1,
	/* An agent still serves it after its CALL_DONE. */
	AFTER_DONE = 1 << 2,
};

struct call_type {
	const struct record_type *(*request)(void), *(*reply)(void);
	unsigned flags;
};

extern const struct call_type call_types[CALL_COUNT];

extern const char *const start_part_names[START_PART_COUNT];

/* A published value's first byte. Text is for all to read. */
enum name_encoding {
	NAME_IS_TEXT,
	NAME_IS_PMIX_VALUE
};

/* A NAME_IS_TEXT value, and the text in one or NULL. */
struct blob *name_value_from_text(const char *text);
const char *name_value_text(const struct name *name);

#endif
