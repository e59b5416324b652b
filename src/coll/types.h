/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What colls.h and the parts behind it have in common. */
#ifndef PMIX_FAB_COLL_TYPES_H
#define PMIX_FAB_COLL_TYPES_H

#include "util/blob.h"

#define COLL_NAME_BYTES 16
#define COLL_RESULT_MAX ((size_t) 4000 << 20)
/* The most memory for collectives that others have entered and we have not. */
#define COLL_HELD_MAX ((size_t) 256 << 20)

/*
 * The name is a digest of the kind and the participants. The generation counts
 * the collectives of that name, cancelled ones included.
 */
struct coll_id {
	uint8_t name[COLL_NAME_BYTES];
	uint32_t generation;
};

enum coll_status {
	COLL_OK,
	COLL_CANCELLED,
	/* A node that this one waits for has left; others need telling. */
	COLL_NODE_LEFT,
	/* The result would pass COLL_RESULT_MAX; others need telling. */
	COLL_TOO_BIG,
};

struct coll_request {
	uint8_t name[COLL_NAME_BYTES];
	/* Ascending, this node among them. NULL: every node of the step. */
	const uint32_t *nodes;
	uint32_t node_count;
	/* This node's bytes, or NULL. */
	struct blob *data;
	/* Pass what was gathered through ops->gathered. Alike on all nodes. */
	bool mediated;
	/*
	 * If it succeeds, its name starts afresh at generation 0, and so takes
	 * no memory. Alike on all nodes. The first of a name cannot be.
	 * One that then gets the id of one still open is cancelled at once.
	 * Ignored if nodes may be lost, as an id must then never come again.
	 */
	bool is_last;
	void *cookie;
};

/*
 * They may be called from within any colls_ function. All but `send` may call
 * those in turn, except colls_destroy(); the callbacks that this causes come
 * after the present one has returned. Take a reference to keep a blob.
 */
struct colls_ops {
	/* One message, made of `parts`, for colls_receive() on `node`. */
	void (*send)(void *arg, uint32_t node, struct blob *const *parts,
		     size_t count);
	/*
	 * Once for each colls_enter(). With COLL_OK, `result` is the nodes'
	 * bytes, in an order that is the same on all nodes.
	 */
	void (*complete)(void *arg, void *cookie, enum coll_status status,
			 struct blob *result);
	/*
	 * On one node of a mediated collective: all have entered, and wait
	 * for colls_release() to say what their result is. If that node is lost
	 * before it has passed the result on, another is asked in its place.
	 */
	void (*gathered)(void *arg, void *cookie, struct blob *all);
	/*
	 * NULL unless nodes may be lost, and alike on all. A node that it waits
	 * for has left, perhaps with the result: answer with colls_adopt().
	 */
	void (*orphaned)(void *arg, const struct coll_id *id);
};

typedef void coll_result_f(void *arg, const struct coll_id *id,
			   struct blob *result);

#endif
