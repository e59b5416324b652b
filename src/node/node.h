/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * This node's share in the step: what the PMIx and PMI front ends both stand
 * on. They report to the agent through `ops`, and it decides what follows.
 */
#ifndef PMIX_FAB_NODE_NODE_H
#define PMIX_FAB_NODE_NODE_H

#include "rpc/rpc.h"

#define OUT_OF_FILES_TEXT \
	"the agent is out of file descriptors: raise slurmd's limit on open files"

enum rank_state {
	RANK_NOT_STARTED,
	RANK_STARTED,
	RANK_INITIALIZED,
	RANK_FINALIZED,
};

/* A rank on this node. */
struct rank {
	uint32_t rank;
	enum rank_state state;
	/* Its task, which need not be the process that uses PMIx. */
	pid_t pid;
	bool exited;
	int wait_status;
	/* It exited at that time, or up to `exit_doubt` before. */
	usec_t exited_at, exit_doubt;
	/* With a bad status, and by no signal of Slurm's or ours. */
	bool has_failed;
	/* In PMIx_Init, for a debugger. */
	bool held;
	/* The process that initialised last, or 0 if it was not found. */
	pid_t program;
	/* More than one if it uses both APIs, or its children use PMIx. */
	uint32_t connection_count;
	/* It initialised through PMI rather than PMIx. */
	bool uses_pmi;
	/* Some program of its task has used PMIx. */
	bool has_used_pmix;
	/* It is in Open MPI's last fence; or it has left that without the
	 * others. */
	bool is_finalising, finalised_alone;
	/* That program has aborted; or it has gone without finalising. */
	bool aborted, left;
	bool used_names;
	/* A rank has asked for its end. */
	bool dismissed;
	/* If it has aborted, but only its exit will tell the code. */
	char *abort_text;
	/* The mask from sched_getaffinity(), or NULL. */
	unsigned long *cpus;
	size_t cpu_words;
};

struct node_ops {
	/* A program takes up the rank, which still describes the last one. */
	void (*rank_joining)(void *arg, struct rank *rank, pid_t program);
	/* It has initialised or finalised. */
	void (*rank_changed)(void *arg, struct rank *rank);
	/* Its connection closed before it had finalised. */
	void (*rank_lost)(void *arg, struct rank *rank);
	/* `rank` is NULL for FAILURE_NODE. */
	void (*failure)(void *arg, enum failure_kind kind, struct rank *rank,
			int code, const char *text);
	/* A rank needs another node or the head, and there is no head. */
	void (*stranded)(void *arg);
	/* A wait is so long that the head must be heard from within `limit`. */
	void (*overdue)(void *arg, usec_t limit);
};

struct node {
	struct event_base *base;
	const struct step *step;
	const struct job *job;
	/* NULL unless the step was spawned. */
	const struct spawn_plan *plan;
	uint32_t self;
	struct rank *ranks;
	uint32_t rank_count;

	/* NULL if the step was launched without a head. */
	struct links *links;
	/* Where other nodes reach it, or AF_UNSPEC. */
	struct sockaddr_storage address;
	bool headless, head_answered;
	/* The step is ending, so nobody needs this node any more. */
	bool failing;
	/* A rank has failed, and the head has yet to say what follows. */
	bool step_end_due;
	bool warned_of_stranger;
	/* Slurm has sent a task SIGTERM or SIGKILL. */
	bool was_signalled;
	/* A task has tried to use PMIx or PMI, whether it got in or not. */
	bool is_needed;
	struct membership *members;
	struct deadlines *deadlines;
	struct rpc *rpc;
	struct rank_colls *rank_colls;
	struct server *server;
	/* The collectives that this node has entered, and that are not over. */
	uint32_t entered_count;
	LIST_HEAD(, lookup) lookups;
	/* When the agent started, and then each further part ended; or 0. */
	usec_t reached[START_PART_COUNT];
	/* When a rank last finalised and exited with 0 unbidden; or 0. */
	usec_t succeeded_at;

	const struct node_ops *ops;
	void *arg;
};

/* The caller adds the links and the collectives, and destroys them first. */
void node_init(struct node *node, struct event_base *base,
	       const struct step *step, const struct job *job,
	       const struct node_ops *ops, void *arg);

void node_fini(struct node *node);

/* A peer, or LINK_HEAD, has sent what no sound one sends. */
void node_note_nonsense(struct node *node, uint32_t peer);

/* NULL unless it is on this node. */
struct rank *node_rank(const struct node *node, uint32_t rank);

/* For the front ends: a connection speaks for a rank, and then no longer. */
void node_rank_joined(struct node *node, struct rank *rank, pid_t program,
		      bool uses_pmi);
void node_rank_parted(struct node *node, struct rank *rank, bool finalised);

/* A server has refused a process of the uid `owner`, or for -errno. */
void node_refused(struct node *node, const char *server, int64_t owner);

/* For a failure that a task has run into, and that therefore ends the step. */
void node_fail_caller(struct node *node, const char *why);

/* The process that stands for it. */
pid_t node_rank_process(const struct rank *rank);

/* That part of the start is over, unless it was already. */
void node_reach(struct node *node, enum start_part part);
struct start_times node_start_times(const struct node *node);

const char *node_name(const struct node *node);

/* Whether collectives go on without the ranks that die. */
bool node_recovers(const struct node *node);

/* The caller's timeout in seconds, or for 0 the step's. */
uint32_t node_timeout(const struct node *node, uint32_t seconds);

/* Tell the links whether messages are expected, after that may have changed. */
void node_update_busy(struct node *node);

#endif
