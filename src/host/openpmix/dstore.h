/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The shared files that clients of OpenPMIx 3 and 4 read before all else, as
 * their store ds21. They keep no copy of what they find there, so it is never
 * stale. A client that cannot open the files asks us instead.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_DSTORE_H
#define PMIX_FAB_HOST_OPENPMIX_DSTORE_H

#include "host/openpmix/clients.h"

struct dstore;

/* Pairs that any number of ranks may have in common. */
struct dstore_record {
	size_t offset, count;
};

/* `limit` is in bytes. NULL if the directory cannot be made. */
struct dstore *dstore_create(const char *directory, const char *nspace,
			     uint32_t size, uint32_t local_size, size_t limit);

/*
 * Call it for each reader that initialises. True if the store has been emptied
 * for that one to read, and must be filled now. Until then it takes nothing.
 */
bool dstore_admit(struct dstore *store, const struct response *response);

/* The first fails with an offset of 0. `rank` may be the wildcard. */
struct dstore_record dstore_add(struct dstore *store, struct blob *pairs);
void dstore_describe(struct dstore *store, pmix_rank_t rank,
		     struct dstore_record record);

/* What a rank has put, beside its description. What has no room is left out. */
void dstore_set(struct dstore *store, uint32_t rank, struct blob *pairs);

/* Readers may have to wait from a dstore_set() until this. */
void dstore_unlock(struct dstore *store);

#endif
