/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A list of keys with values, as bytes that can be kept and sent on without
 * unpacking. Each value stays as our OpenPMIx packs it together with its key.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_PAIRS_H
#define PMIX_FAB_HOST_OPENPMIX_PAIRS_H

#include <pmix.h>

#include "util/blob.h"

struct pair {
	const char *key;
	/* It has qualifiers, so its key may stand more than once. */
	bool qualified;
	const void *packed;
	size_t len;
};

void pairs_put(struct writer *pairs, const struct pair *pair);
/* False at the end. */
bool pairs_next(struct reader *pairs, struct pair *pair);

/* `pairs` may be NULL. */
bool pairs_have(const struct blob *pairs, const char *key, bool qualified);

/*
 * All of `later`, and the rest of `earlier`, which may be NULL. A key without
 * qualifiers keeps its place, and new ones follow; dstore.c relies on that.
 */
struct blob *pairs_merge(const struct blob *earlier, struct blob *later);

/* What must be merged into `earlier` to make `later`; or NULL, if that is all.
 */
struct blob *pairs_changes(const struct blob *earlier,
			   const struct blob *later);

#endif
