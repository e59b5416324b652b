/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The last result of each name, for nodes that a loss has left without it. A
 * later one proves that all have the one before.
 */
#ifndef PMIX_FAB_COLL_ARCHIVE_H
#define PMIX_FAB_COLL_ARCHIVE_H

#include "coll/types.h"
#include "util/map.h"

struct archive {
	struct map by_name;
	/* The newest first. */
	TAILQ_HEAD(kept_list, kept) all;
	size_t bytes;
};

void archive_init(struct archive *archive);
void archive_clear(struct archive *archive);

void archive_keep(struct archive *archive, const struct coll_id *id,
		  struct blob *result);
void archive_forget(struct archive *archive,
		    const uint8_t name[COLL_NAME_BYTES]);

/* Borrowed, or NULL. */
struct blob *archive_find(const struct archive *archive,
			  const struct coll_id *id);

/* Drops what was there at the last call. */
void archive_age(struct archive *archive);

void archive_visit(const struct archive *archive, size_t most,
		   coll_result_f *visit, void *arg);

#endif
