/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Carries out what step_decide() says. The head's other parts only report what
 * has happened.
 */
#ifndef PMIX_FAB_FAILURE_STEP_END_H
#define PMIX_FAB_FAILURE_STEP_END_H

#include "failure/step_policy.h"
#include "step/head_view.h"

struct fault {
	struct incident incident;
	/* The node concerned, or NODE_HEAD. */
	uint32_t node;
	/* For EVENT_RANK_DIED. */
	uint32_t rank;
	/* What srun would exit with. */
	int exit_code;
};

struct step_end_ops {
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

struct step_end *step_end_create(struct view *view,
				 const struct step_end_ops *ops, void *arg);
void step_end_destroy(struct step_end *step_end);

void step_end_report(struct step_end *step_end, struct fault fault,
		     const char *format, ...) PRINTF_LIKE(3, 4);

/* Nodes that fail alike at about the same time are named in one message. */
void step_end_report_node(struct step_end *step_end, enum step_event event,
			  uint32_t node, const char *why);

/*
 * Returns whether the step goes on without it. If not, the caller reports what
 * else that means.
 */
bool step_end_survives(struct step_end *step_end, uint32_t node,
		       const char *why);

/* Slurm will not report the end of its tasks. */
void step_end_lose_node(struct step_end *step_end, uint32_t node);

/* An event that needs no words. */
void step_end_note(struct step_end *step_end, enum step_event event);

/* Whether a failure is in hand, so that what follows from it is not told. */
bool step_end_is_near(const struct step_end *step_end);
bool step_end_is_decided(const struct step_end *step_end);

/* The first failure that the user has been told of, or NULL. */
const char *step_end_cause(const struct step_end *step_end);
/* Whether that was the death of another rank than this. */
bool step_end_blames_other_rank(const struct step_end *step_end, uint32_t rank);

/* What srun is to exit with, or 0 to leave that to the tasks. */
int step_end_exit_code(const struct step_end *step_end);

/* What a shell would make of a wait status, but never 0. */
int exit_code_for(int wait_status);

/* Such as " (exit code 3)", or "" if it is unknown. The caller frees it. */
char *wait_status_phrase(int wait_status) NEVER_NULL;

#endif
