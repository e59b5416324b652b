/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * In recovery: results of collectives, kept for those that a loss has left
 * without them. Each key has one, and past a limit the oldest is forgotten.
 */
#ifndef PMIX_FAB_COLL_RESULT_STORE_H
#define PMIX_FAB_COLL_RESULT_STORE_H

#include "util/blob.h"

struct result_store;

struct stored_result {
	/* What it is the result of: a generation, or an epoch. */
	uint32_t version;
	struct blob *data;
	size_t key_len;
	const void *key;
};

struct result_store *result_store_create(size_t bytes_max) NEVER_NULL;
void result_store_destroy(struct result_store *store);

/* Takes a reference. The last to be kept stays, however large it is. */
void result_store_keep(struct result_store *store, const void *key,
		       size_t key_len, uint32_t version, struct blob *data);
void result_store_forget(struct result_store *store, const void *key,
			 size_t key_len);

/* Borrowed, or NULL. */
const struct stored_result *result_store_find(const struct result_store *store,
					      const void *key, size_t key_len);

/* The one before `newer`, or for NULL the newest. NULL at the end. */
const struct stored_result *
result_store_next(const struct result_store *store,
		  const struct stored_result *newer);

/* Forgets what was there at the last call. */
void result_store_age(struct result_store *store);

#endif
