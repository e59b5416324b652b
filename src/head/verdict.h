/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Carries out what step_decide() says. The head's other parts only report what
 * has happened.
 */
#ifndef PMIX_FAB_HEAD_VERDICT_H
#define PMIX_FAB_HEAD_VERDICT_H

#include "head/policy.h"
#include "head/view.h"

struct charge {
	struct incident incident;
	/* The node concerned, or NODE_HEAD. */
	uint32_t node;
	/* For EVENT_RANK_DIED. */
	uint32_t rank;
	/* What srun would exit with. */
	int exit_code;
};

struct verdict_ops {
	/* The user is about to be told, and should first hear the cause. */
	void (*speaking)(void *arg);
	/* The tasks are getting SIGTERM, so every node is needed. */
	void (*terminating)(void *arg);
	/* In recovery: the parent outlives this step's ranks as it would its
	 * own. */
	void (*all_died)(void *arg);
	void (*ban)(void *arg, uint32_t node, const char *why);
	/* The steps that this one has spawned, and its parent, end with it. */
	void (*family_ends)(void *arg, enum child_news how, int exit_code);
};

struct verdict *verdict_create(struct view *view, const struct verdict_ops *ops,
			       void *arg);
void verdict_destroy(struct verdict *verdict);

void verdict_report(struct verdict *verdict, struct charge charge,
		    const char *format, ...) PRINTF_LIKE(3, 4);

/* Nodes that fail alike at about the same time are named in one message. */
void verdict_report_node(struct verdict *verdict, enum step_event event,
			 uint32_t node, const char *why);

/*
 * Returns whether the step goes on without it. If not, the caller reports what
 * else that means.
 */
bool verdict_survives(struct verdict *verdict, uint32_t node, const char *why);

/* Slurm will not report the end of its tasks. */
void verdict_lose_node(struct verdict *verdict, uint32_t node);

/* An event that needs no words. */
void verdict_note(struct verdict *verdict, enum step_event event);

/* Whether a failure is in hand, so that what follows from it is not told. */
bool verdict_is_near(const struct verdict *verdict);
bool verdict_is_made(const struct verdict *verdict);

/* The first failure that the user has been told of, or NULL. */
const char *verdict_cause(const struct verdict *verdict);
/* Whether that was the death of another rank than this. */
bool verdict_blames_other_rank(const struct verdict *verdict, uint32_t rank);

/* What srun is to exit with, or 0 to leave that to the tasks. */
int verdict_exit_code(const struct verdict *verdict);

/* What a shell would make of a wait status, but never 0. */
int exit_code_for(int wait_status);

#endif
