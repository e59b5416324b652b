/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The groups that local ranks are in, and what their members have told them. */
#ifndef PMIX_FAB_HOST_GROUP_H
#define PMIX_FAB_HOST_GROUP_H

#include "host/infos.h"
#include "host/openpmix/collective_wire.h"

struct groups;
struct registry;

struct groups *groups_create(struct registry *registry) NEVER_NULL;

/* Copies the members. They replace those of an earlier group of that name. */
void groups_add(struct groups *groups, const char *name,
		const pmix_proc_t *members, size_t count);
void groups_remove(struct groups *groups, const char *name);

/*
 * The processes that a request means, with each group's name replaced by its
 * members. The caller frees them. NULL if there are none, or a rank is wrong.
 */
pmix_proc_t *groups_resolve(const struct groups *groups,
			    const struct collective_request *request,
			    size_t *count);

/* Adds a request's PMIX_GROUP_INFO, for other nodes. */
void group_put_infos(struct writer *out,
		     const struct collective_request *request,
		     const char *nspace);

/* Keeps all members' infos for the step, and adds each to `taken`. */
void groups_take_infos(struct groups *groups, size_t context, struct blob *all,
		       struct infos *taken);

/* What a member told the group, as qualified pairs to be released; or NULL. */
struct blob *groups_info_of(const struct groups *groups, size_t context,
			    const pmix_proc_t *member);

#endif
