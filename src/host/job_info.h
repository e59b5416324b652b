/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job in PMIx's keys. */
#ifndef PMIX_FAB_HOST_JOB_INFO_H
#define PMIX_FAB_HOST_JOB_INFO_H

#include "host/infos.h"
#include "host/topology.h"
#include "node/node.h"

/* What any job has, and what only a job with ranks here has. */
void job_info_add_job(struct infos *infos, const struct job *job);
void job_info_add_own(struct infos *infos, const struct node *node,
		      const struct topology *topology);

/* The caller frees it. */
char *job_info_list_nodes(const struct job *job);

void job_info_add_node(struct infos *infos, const struct job *job,
		       uint32_t node, bool is_own);
bool job_info_is_of_any_node(const char *key);

/* What a client looks for only in what it has of a rank; and the rest. */
void job_info_add_place(struct infos *data, const struct job *job,
			uint32_t rank);
void job_info_add_rank(struct infos *data, const struct job *job,
		       uint32_t rank);

/* What a rank asks about itself, and OpenPMIx 4.2 seeks only in its data. */
void job_info_add_local_rank(struct infos *data, const struct job *job,
			     uint32_t rank);

/* Adds nothing unless the job has a set of that name. */
void job_info_add_members(struct infos *infos, const char *key,
			  const struct job *job, const char *pset);

/* For a job that is not the agent's own. */
void job_info_add_other(struct infos *infos, const struct job *job);

#endif
