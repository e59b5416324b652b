/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways between nodes, as `pmix-fab check` measures and reports them. */
#ifndef PMIX_FAB_CLI_PATHS_H
#define PMIX_FAB_CLI_PATHS_H

#include "cli/findings.h"
#include "link/links.h"

struct path {
	uint32_t from, to;
	enum link_way expected, way;
	uint32_t microseconds;
};

/* All nodes' measurements. The caller sets the first two members. */
struct paths {
	const char **node_names;
	uint32_t node_count;

	struct path *list;
	size_t count;
	/* Borrowed from what was decoded; NULL if no node has one. */
	const char *provider;
};

/* Have our agent call other nodes. Adds a finding if it will not. */
void paths_measure(uint32_t node, uint32_t node_count, struct writer *out,
		   struct findings *findings);

/* Add what node `from` has measured. False if it is malformed. */
bool paths_decode(struct paths *paths, uint32_t from, struct reader *in);

void paths_judge(struct paths *paths, struct findings *findings);

/* The members "provider" and "paths" of an object. */
void paths_print_json(const struct paths *paths);

#endif
