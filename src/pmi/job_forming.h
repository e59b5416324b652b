/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * PMI programs form a job only once every task has brought one. So programs in
 * turn form jobs in turn, and where some task brings none, the others run by
 * themselves, as they would without us.
 */
#ifndef PMIX_FAB_PMI_JOB_FORMING_H
#define PMIX_FAB_PMI_JOB_FORMING_H

#include "node/node.h"

struct pmi_forming;

struct pmi_forming_ops {
	/* All tasks have one; `admit` follows for each that is here. */
	void (*formed)(void *arg);
	/* Takes over `fd`. */
	void (*admit)(void *arg, struct rank *rank, int fd);
	/* Borrows `fd`. */
	void (*run_alone)(void *arg, int fd);
};

struct pmi_forming *pmi_forming_create(struct node *node,
				       const struct pmi_forming_ops *ops,
				       void *arg);

/* Returns whether it has taken over `fd`, with the greeting still unread. */
bool pmi_forming_add(struct pmi_forming *forming, struct rank *rank,
		     pid_t program, int fd);

/* In recovery: later jobs form without it. */
void pmi_forming_excuse(struct pmi_forming *forming, const struct rank *rank);

/* The head's word: those that wait run alone, and perhaps all that follow. */
void pmi_forming_run_alone(struct pmi_forming *forming, bool for_good);

#endif
