/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a node's collectives share: who is there, and how to reach them. */
#ifndef PMIX_FAB_COLL_COLL_CONTEXT_H
#define PMIX_FAB_COLL_COLL_CONTEXT_H

#include "coll/membership.h"
#include "coll/message.h"
#include "coll/tree_shape.h"

struct coll_context {
	uint32_t self;
	uint32_t node_count;
	const struct membership *members;
	/* Its owner is being destroyed. */
	bool is_closed;
	struct tree_shape_tuning tuning;
	struct colls_ops ops;
	void *arg;
};

/* A collective's participants that were not lost by one epoch. */
struct team {
	const struct coll_context *coll_context;
	struct coll_id id;
	uint32_t epoch;
	/* The node in each place. NULL: the node of that number. */
	uint32_t *nodes;
	uint32_t count;
	/* This node's. */
	uint32_t place;
};

static inline bool
coll_context_expects_losses(const struct coll_context *coll_context)
{
	return coll_context->ops.orphaned;
}

void coll_context_send_settled(const struct coll_context *coll_context,
			       uint32_t node, const struct coll_id *id,
			       struct blob *result);

/* `payload` may be NULL. */
void coll_context_send(const struct coll_context *coll_context, uint32_t node,
		       const struct coll_header *header, struct blob *payload);

/* Places those of `nodes` (NULL: all) that are not lost now. */
void team_form(struct team *team, const uint32_t *nodes, uint32_t count);
void team_clear(struct team *team);

uint32_t team_node(const struct team *team, uint32_t place);

struct coll_header team_header(const struct team *team,
			       enum coll_message_type type, size_t size);

/* The same message to each child of `branch`. `payload` may be NULL. */
void team_send_down(const struct team *team, const struct branch *branch,
		    const struct coll_header *header, struct blob *payload);

#endif
