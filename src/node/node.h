/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * This node's share in the step: what the PMIx and PMI front ends both stand
 * on. They report to the agent through `ops`, and it decides what follows.
 */
#ifndef PMIX_FAB_NODE_NODE_H
#define PMIX_FAB_NODE_NODE_H

#include "common/envelope.h"
#include "link/links.h"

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
	/* It initialised through PMI rather than PMIx. */
	bool uses_pmi;
	bool used_names;
	/* If it has aborted, but only its exit will tell the code. */
	char *abort_text;
	/* The mask from sched_getaffinity(), or NULL. */
	unsigned long *cpus;
	size_t cpu_words;
};

struct node_ops {
	/* A front end has changed the rank's state. */
	void (*rank_changed)(void *arg, struct rank *rank);
	/* Its connection closed before it had finalised. */
	void (*rank_lost)(void *arg, struct rank *rank);
	/* `rank` is NULL for FAILURE_NODE. */
	void (*failure)(void *arg, enum failure_kind kind, struct rank *rank,
			int code, const char *text);
	/* A rank needs another node or the head, and there is no head. */
	void (*stranded)(void *arg);
};

struct node {
	struct event_base *base;
	const struct step *step;
	const struct job *job;
	uint32_t self;
	struct rank *ranks;
	uint32_t rank_count;

	/* NULL if the step was launched without a head. */
	struct links *links;
	bool headless;
	/* The step is ending, so nobody needs this node any more. */
	bool failing;
	struct deadlines *deadlines;
	struct rpc *rpc;
	struct meetings *meetings;

	const struct node_ops *ops;
	void *arg;
};

/* Sets up all but the links, which the caller adds before any use. */
void node_init(struct node *node, struct event_base *base,
	       const struct step *step, const struct job *job,
	       const struct node_ops *ops, void *arg);

/* NULL unless it is on this node. */
struct rank *node_rank(const struct node *node, uint32_t rank);

const char *node_name(const struct node *node);

/* The caller's timeout in seconds, or for 0 the step's. */
uint32_t node_timeout(const struct node *node, uint32_t seconds);

/* Tell the links whether messages are expected, after that may have changed. */
void node_update_busy(struct node *node);

/* Takes over what was written. Without a head, nothing is sent. */
void node_send(struct node *node, uint32_t peer, enum message_type type,
	       struct writer *message);

#endif
