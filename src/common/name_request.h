/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A request to the session's store of published names, and what a lookup finds.
 */
#ifndef PMIX_FAB_NAME_REQUEST_H
#define PMIX_FAB_NAME_REQUEST_H

#include "common/blob.h"

#define NAME_KEY_MAX 511
#define NAME_REQUEST_MAX ((size_t) 16 << 20)

/* Who may see a name, or whose names a lookup considers. */
enum name_range {
	RANGE_PROCESS,
	RANGE_NODE,
	RANGE_JOB,
	RANGE_SESSION,
	RANGE_COUNT,
};

/* What a name lasts until, unless it is unpublished. */
enum name_life {
	LIFE_SESSION,
	LIFE_JOB,
	LIFE_PROCESS,
	LIFE_FIRST_READ,
	LIFE_COUNT,
};

/* A value's first byte. Text is for all to read, whatever their API. */
enum name_encoding {
	NAME_IS_TEXT,
	NAME_IS_PMIX_VALUE
};

/* Text and values are borrowed. */
struct name {
	const char *key;
	const void *value;
	size_t value_len;
	/* In what a lookup finds: who published it. */
	const char *nspace;
	uint32_t rank;
};

struct name_request {
	uint32_t rank;
	const char *host;
	enum name_range range;
	enum name_life life;
	/* A lookup is held until it finds this many. */
	uint32_t wait_for;
	/* To unpublish none is to unpublish all. */
	uint32_t count;
	struct name *names;
};

/* A list of names is also the reply to a lookup. */
void put_names(struct writer *out, const struct name *names, uint32_t count);
/* The caller frees the list. */
struct name *get_names(struct reader *in, uint32_t *count) NEVER_NULL;

struct blob *name_request_encode(const struct name_request *request);
/* The caller frees request->names whether it succeeds or not. */
bool name_request_decode(struct name_request *request,
			 const struct blob *encoded);

/* A NAME_IS_TEXT value, and the text in one or NULL. */
struct blob *name_value_from_text(const char *text);
const char *name_value_text(const struct name *name);

#endif
