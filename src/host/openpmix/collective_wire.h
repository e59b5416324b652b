/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A client's request for a collective, and the answer that its release expects.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_COLLECTIVE_WIRE_H
#define PMIX_FAB_HOST_OPENPMIX_COLLECTIVE_WIRE_H

#include "host/openpmix/response.h"
#include "job/proc_set.h"

/* All of it lasts only for the callback that is given it. */
struct collective_request {
	uint32_t rank, connection;
	enum proc_set_kind kind;
	/* A group's name, or NULL. */
	char *group;
	/* None if a client before 4.2.4 destructs a group. */
	pmix_proc_t *procs;
	size_t proc_count;
	pmix_info_t *directives;
	size_t directive_count;
};

struct group_result {
	const pmix_proc_t *members;
	size_t member_count;
	size_t context;
	/* PMIX_GROUP_INFO arrays, of which each starts with its member. */
	const pmix_info_t *infos;
	size_t info_count;
};

/* NULL if we know how that client takes a group. Else its release, to be freed.
 */
char *response_unknown_release(const struct response *response);

/* To a construct. Any other collective is answered by response_send(). */
void response_send_group(struct response *response, pmix_status_t status,
			 const struct group_result *result);

#endif
