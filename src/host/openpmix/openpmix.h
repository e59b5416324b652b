/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * This folder holds all that we need of OpenPMIx beyond its public interface.
 * That changes within a series, so the installation has its own copy of it.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_OPENPMIX_H
#define PMIX_FAB_HOST_OPENPMIX_OPENPMIX_H

#include <pmix.h>

#include "util/blob.h"

/* What differs between its releases. */
struct release {
	/* Its clients can read the store of dstore.h. */
	bool has_dstore;
	/* Ranks agree on which of another job's ranks share their node. */
	bool shares_other_maps;
};

const struct release *openpmix_release(void);
const char *openpmix_version(void);

/* Makes pairs of them. See pairs.h. */
struct blob *openpmix_pack(const pmix_info_t *infos, size_t count) NEVER_NULL;

/* What it holds of a job as a whole, and of this node and the session. */
struct blob *openpmix_job_pairs(const char *nspace) NEVER_NULL;

/* Give it a rank's pairs, for clients that ask about another job. */
void openpmix_store(const pmix_proc_t *proc, struct reader pairs);

#endif
