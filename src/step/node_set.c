/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "step/node_set.h"

#include "util/builder.h"

#define NAMED_MAX 4

void node_set_add(struct node_set *set, const struct job *job, uint32_t node)
{
	if (!set->members)
		set->members =
			mem_alloc(job->node_count, sizeof(*set->members));
	set->count += !set->members[node];
	set->members[node] = true;
}

bool node_set_has(const struct node_set *set, uint32_t node)
{
	return set->members && set->members[node];
}

void node_set_clear(struct node_set *set)
{
	free(set->members);
	*set = (struct node_set){ 0 };
}

char *node_set_format(const struct node_set *set, const struct job *job)
{
	uint32_t wanted = MIN(set->count, NAMED_MAX), named = 0;
	uint32_t rest = set->count - wanted;
	struct writer out = { 0 };

	for (uint32_t node = 0; named < wanted; node++) {
		if (!set->members[node])
			continue;
		named++;
		builder_add(&out, "%s%s",
			    named == 1		? "" :
			    named == set->count ? " and " :
						  ", ",
			    job->node_names[node]);
	}
	if (rest)
		builder_add(&out, " and %u more node%s", rest,
			    rest > 1 ? "s" : "");
	return builder_finish(&out);
}
