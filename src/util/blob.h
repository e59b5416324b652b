/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Counted references to bytes, so that one payload can sit in many queues
 * without a copy. Its maker fills a blob in; once shared, it does not change.
 * The count is not atomic: a blob belongs to one thread at a time.
 */
#ifndef PMIX_FAB_UTIL_BLOB_H
#define PMIX_FAB_UTIL_BLOB_H

#include "util/mem.h"
#include "util/record.h"

struct blob {
	uint8_t *data;
	size_t len;
	/* Private. */
	size_t references;
	struct blob *whole;
};

/* The bytes are not initialised. */
struct blob *blob_create(size_t len) NEVER_NULL;
struct blob *blob_copy(const void *data, size_t len) NEVER_NULL;

/* Takes over memory from malloc(). */
struct blob *blob_adopt(void *data, size_t len) NEVER_NULL;

/* Takes over what was written, and leaves the writer empty. */
struct blob *blob_from_writer(struct writer *out) NEVER_NULL;

struct blob *blob_from_record(const struct record_type *type,
			      const void *record) NEVER_NULL;

/* A part of `whole`, which it keeps alive. The range must lie within it. */
struct blob *blob_slice(struct blob *whole, size_t offset,
			size_t len) NEVER_NULL;

/* Both accept NULL. */
struct blob *blob_ref(struct blob *blob);
void blob_unref(struct blob *blob);

struct reader blob_reader(const struct blob *blob);

/* What a reader of `blob` has not yet read. */
struct blob *blob_rest(struct blob *blob, const struct reader *in) NEVER_NULL;

#endif
